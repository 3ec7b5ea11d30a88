"""The options of a flavor with which some weights behave as they did when they were judged."""

from typing import Any

import numpy as np

from ..data import Predictions
from ..scoring.result import Result
from .runtime.settings import Settings

_ENOUGH_ROWS = 100_000


def judged_options(
    flavor: str, digest: str, result: Result | None, earlier: Settings | None
) -> dict[str, Any]:
    """Those of the evaluation, else of an `earlier` package, else as the evidence looks."""
    if result and (result.model.flavor, result.model.weights_digest) == (flavor, digest):
        return dict(result.model.options)
    if earlier and earlier.flavor == flavor:
        return dict(earlier.options)
    if flavor == "ultralytics" and result and len(result.truth.classes) > 1:
        return {"like_validation": _has_second_classes(result.predictions)}
    return {}


def _has_second_classes(found: Predictions) -> bool:
    """Ultralytics' validation gives some boxes twice, and its `predict` never does."""
    rows = np.flatnonzero(found.box_areas > 0)[:_ENOUGH_ROWS]
    distinct = np.unique(np.vstack([found.image[rows], found.boxes[:, rows]]), axis=1)
    return distinct.shape[1] < len(rows)
