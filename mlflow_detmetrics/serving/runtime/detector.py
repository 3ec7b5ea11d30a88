"""The model that MLflow calls."""

import logging
import math
import threading
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import Model
from PIL import Image

from .answers import ALWAYS, answer
from .errors import BadRequestError, ShortError, UnusableModelError
from .flavors import Loaded
from .function_flavor import FunctionModel
from .images import images_in
from .settings import USER_CODE, Settings
from .transformers_flavor import TransformersModel
from .ultralytics_flavor import UltralyticsModel
from .user_code import UserCode

BUILT_IN: dict[str, Callable[..., Loaded]] = {
    "ultralytics": UltralyticsModel,
    "transformers": TransformersModel,
}
_logger = logging.getLogger(__name__)


class Detector:
    """Answers a frame of images with a frame of detections, a row for each image."""

    def __init__(self, folder: Path) -> None:
        settings = Settings.of(Model.load(folder).metadata)
        assert settings is not None
        self._settings, self._code = settings, UserCode(folder.absolute() / USER_CODE)
        load = BUILT_IN.get(settings.flavor) or partial(FunctionModel, settings.flavor)
        with self._code.importable():
            self.loaded = load(folder.absolute() / settings.weights, **settings.options)
        self.class_names = self.loaded.class_names | settings.class_names
        # Frameworks keep a call's threshold and image in the model, so two calls would mix.
        self._lock = threading.Lock()

    def predict(self, data: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        if (threshold := (params or {}).get("score_threshold")) is None:
            threshold = self._settings.score_threshold
        if math.isnan(threshold):
            raise BadRequestError("score_threshold is NaN. Give a number.")
        rows = [self._row(image, threshold) for image in images_in(data)]
        declared = self._settings.outputs or [*ALWAYS, *self.loaded.shapes]
        keys = dict.fromkeys([*declared, *(key for row in rows for key in row)])
        columns = {key: [row.get(key, []) for row in rows] for key in keys}
        return pd.DataFrame(columns, data.index if len(data) == len(rows) else None, dtype=object)

    def _row(self, image: Image.Image, threshold: float) -> dict[str, list[Any]]:
        try:
            with self._lock, self._code.importable():
                found = self.loaded.detect(image, threshold)
                return answer(found, image.size, threshold, self.class_names)
        except UnusableModelError as error:
            raise ShortError(str(error)) from None
        except Exception as error:  # MLflow would blame the client. Its text may be private.
            _logger.exception("The detector failed on an image of %d × %d.", *image.size)
            raise ShortError(f"The detector failed with {type(error).__name__}.") from error
