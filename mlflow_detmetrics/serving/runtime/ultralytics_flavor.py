"""Ultralytics' weights and their exports."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from .errors import UnusableModelError

_SHAPES = {"detect": (), "segment": ("masks",), "pose": ("keypoints",), "obb": ("obb",)}
_OF_VALIDATION: dict[str, Any] = {"iou": 0.7, "max_det": 300}
_FIXED = {"verbose": False, "save": False, "retina_masks": False}
_GREY = 114


class UltralyticsModel:
    """`options` are those of `YOLO.predict`. Scores below `conf` are never returned.

    Unlike `predict`, validation puts a margin around each image, lets a box come again with its
    second class, and suppresses less. That can move mAP by 0.02, so `like_validation` follows it.
    """

    def __init__(
        self, weights: Path, *, conf: float = 0.001, like_validation: bool = True, **options: Any
    ) -> None:
        from ultralytics import YOLO
        from ultralytics.models.yolo.detect import DetectionPredictor

        if not weights.is_file():
            raise UnusableModelError("The flavor 'ultralytics' takes one file, such as best.pt.")
        self._model, self._lowest = YOLO(str(weights)), conf
        self._options = (_OF_VALIDATION if like_validation else {}) | options | _FIXED
        if self._model.task not in _SHAPES:
            raise UnusableModelError(f"The task {self._model.task!r} has no boxes.")
        self.shapes: tuple[str, ...] = _SHAPES[self._model.task]
        # An export shows its names and its size only once it has been run.
        (results,) = self._model.predict(Image.new("RGB", (64, 64)), **self._options)
        predictor, self._stride = self._model.predictor, 0
        self.class_names, self.input_size = dict(results.names), list(map(int, predictor.imgsz))
        if like_validation and isinstance(predictor, DetectionPredictor):  # RT-DETR's is not.
            self._options["predictor"] = _with_every_class(type(predictor))
            if weights.suffix == ".pt" and not options.get("tile"):  # An export has one size.
                self._stride = int(predictor.model.stride)

    def detect(self, image: Image.Image, threshold: float) -> dict[str, Any]:
        conf = min(max(threshold * 0.999, self._lowest), 1)  # It keeps only what is above that.
        source, place, options = image, _Place(image.size, image.size, (0, 0)), self._options
        if self._stride:
            source, place = _with_margin(image, max(self.input_size), self._stride)
            options = options | {"imgsz": [source.height, source.width]}
        (results,) = self._model.predict(source, conf=conf, **options)
        if results.obb is not None:
            rows = results.obb.cpu()
            return {"obb": place.unclipped(rows.xyxyxyxy), "scores": rows.conf, "labels": rows.cls}
        rows = results.boxes.cpu()
        boxes = place.points(rows.xyxy.reshape(-1, 2, 2)).reshape(-1, 4)
        found = {"boxes": boxes, "scores": rows.conf, "labels": rows.cls}
        if results.masks is not None:
            found["masks"] = _FullSize(results.masks.data, place if self._stride else None, image)
        if results.keypoints is not None and len(results):
            found["keypoints"] = poses = results.keypoints.data.cpu().double().numpy()
            poses[..., :2] = place.points(poses[..., :2])
        return found


class _Place(NamedTuple):
    """Where an `original` image lies on a canvas. Each is along x, then along y."""

    original: tuple[int, int]
    size: tuple[int, int]
    margin: tuple[int, int]

    def points(self, points: Any) -> Any:
        return self.unclipped(points).clip(0, self.original)

    def unclipped(self, points: Any) -> Any:
        return (np.asarray(points, np.float64) - self.margin) * np.divide(self.original, self.size)


class _FullSize:
    """Masks that are scaled to the image one at a time. Hundreds at once would fill the memory."""

    def __init__(self, masks: Any, place: _Place | None, image: Image.Image) -> None:
        """Without a `place`, the image is where Ultralytics has put it."""
        if place:
            (left, top), (width, height) = place.margin, place.size
            masks = masks[:, top : top + height, left : left + width]
        self._masks, self._shape, self._is_padded = masks, image.size[::-1], place is None

    def __len__(self) -> int:
        return len(self._masks)

    def __getitem__(self, at: int) -> Any:
        from torch.nn.functional import interpolate
        from ultralytics.utils.ops import scale_masks

        scale = scale_masks if self._is_padded else interpolate
        return scale(self._masks[at][None, None].float(), self._shape, mode="bilinear")[0, 0] > 0.5


def _with_margin(image: Image.Image, side: int, stride: int) -> tuple[Image.Image, _Place]:
    """The canvas on which validation puts an image whose batch has only its own proportions."""
    import cv2

    scaled = np.multiply(image.size, side / max(image.size))
    width, height = np.ceil(scaled).clip(1, side).astype(int).tolist()
    canvas = np.ceil(scaled / stride + 0.5).astype(int) * stride
    left, top = ((canvas - (width, height)) // 2).tolist()
    pixels = np.full((*canvas[::-1], 3), _GREY, np.uint8)
    pixels[top : top + height, left : left + width] = cv2.resize(np.asarray(image), (width, height))
    return Image.fromarray(pixels), _Place(image.size, (width, height), (left, top))


def _with_every_class(predictor: type) -> type:
    from ultralytics.models.yolo.detect import DetectionPredictor, predict

    non_max_suppression = getattr(predict, "nms", predict.ops).non_max_suppression  # It has moved.

    class EveryClass(DetectionPredictor):  # type: ignore[misc]
        def postprocess(self, outputs: Any, canvas: Any, images: Any, **more: Any) -> Any:
            given = self.args
            kept = non_max_suppression(
                outputs,
                *(given.conf, given.iou, given.classes, given.agnostic_nms),
                multi_label=True,
                max_det=given.max_det,
                nc=len(self.model.names),
                rotated=given.task == "obb",
                end2end=getattr(self.model, "end2end", False),
            )
            return self.construct_results(kept, canvas, images, **more)

    if predictor is DetectionPredictor:
        return EveryClass
    return type(predictor.__name__, (predictor, EveryClass), {})
