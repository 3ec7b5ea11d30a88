"""Ultralytics' weights and their exports."""

from pathlib import Path
from typing import Any

from PIL import Image

from .errors import UnusableModelError

_SHAPES = {"detect": (), "segment": ("masks",), "pose": ("keypoints",)}


class UltralyticsModel:
    """`options` are those of `YOLO.predict`. Scores below `conf` are never returned."""

    def __init__(self, weights: Path, *, conf: float = 0.001, **options: Any) -> None:
        from ultralytics import YOLO

        if not weights.is_file():
            raise UnusableModelError("The flavor 'ultralytics' takes one file, such as best.pt.")
        self._model, self._lowest = YOLO(str(weights)), conf
        self._options = {**options, "verbose": False, "save": False}
        if self._model.task not in _SHAPES:
            raise UnusableModelError(f"The task {self._model.task!r} has no upright boxes.")
        self.shapes: tuple[str, ...] = _SHAPES[self._model.task]
        # An export shows its names and its size only once it has been run.
        (results,) = self._model.predict(Image.new("RGB", (64, 64)), **self._options)
        self.class_names = dict(results.names)
        self.input_size = list(map(int, self._model.predictor.imgsz))

    def detect(self, image: Image.Image, threshold: float) -> dict[str, Any]:
        conf = min(max(threshold * 0.999, self._lowest), 1)  # It keeps only what is above that.
        (results,) = self._model.predict(image, conf=conf, **self._options)
        found = {"boxes": results.boxes.xyxy, "scores": results.boxes.conf}
        found["labels"] = results.boxes.cls
        if results.masks is not None:
            found["masks"] = _FullSize(results.masks.data, results.orig_shape)
        if results.keypoints is not None and len(results):
            found["keypoints"] = results.keypoints.data
        return found


class _FullSize:
    """Masks that are scaled to the image one at a time. Hundreds at once would fill the memory."""

    def __init__(self, masks: Any, shape: tuple[int, int]) -> None:
        self._masks, self._shape = masks, shape

    def __len__(self) -> int:
        return len(self._masks)

    def __getitem__(self, at: int) -> Any:
        from ultralytics.utils.ops import scale_masks

        return scale_masks(self._masks[at][None, None].float(), self._shape)[0, 0] > 0.5
