"""Takes shapes back to the original image, where targets have DETR's `orig_size` and `size`."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...data.arrays import FloatArray
from ...data.boxes import to_xywh
from ...data.padding import blank
from ...data.per_image import PerImage, stated_format
from ...data.tensors import to_numpy

_LARGEST_FRACTION = 1.5  # A box can reach over the edge.
_Image = Mapping[str, Any]
_Scale = Callable[[_Image, str, FloatArray], _Image]


class Detections(NamedTuple):
    predictions: PerImage
    targets: PerImage | None
    box_format: str

    def without_masks(self) -> "Detections":
        found, wanted = (
            [{key: value for key, value in image.items() if key != "masks"} for image in images]
            for images in (self.predictions, self.targets or ())
        )
        return Detections(found, wanted, self.box_format)


class OriginalPixels:
    """Converts one job's batches. A batch without boxes is taken to be like the one before.

    Attributes:
        lacks_sizes: Boxes came as fractions of an image whose size was not given.
    """

    def __init__(self) -> None:
        self.lacks_sizes = False
        self._are_fractions, self._predicts_fractions = True, False
        self._knows_units = False

    def cannot_convert_yet(self, detections: Detections, iou_type: str) -> bool:
        """Whether the batch is to be scaled, while no target has yet shown what units it is in."""
        targets = detections.targets
        if self._knows_units or not targets or iou_type == "segm":
            return False
        is_scaled = all("orig_size" in target and "boxes" in target for target in targets)
        return is_scaled and not _largest_coordinate(targets)

    def convert(self, detections: Detections, iou_type: str) -> Detections:
        predictions, targets, box_format = detections
        if not targets or len(targets) != len(predictions):
            return detections
        if iou_type == "segm":
            found = list(map(_with_original_masks, predictions, targets))
            wanted = [
                _with_original_masks(_with_original_area(_marked(each)), each) for each in targets
            ]
            return Detections(found, wanted, box_format)
        has_sizes = all("orig_size" in target for target in targets)
        if (largest := _largest_coordinate(targets)) > 0:
            self._are_fractions, self._knows_units = largest <= _LARGEST_FRACTION, True
            self.lacks_sizes = self._are_fractions and not has_sizes
        if not has_sizes:
            return detections
        if (largest := _largest_coordinate(predictions)) > 0:
            self._predicts_fractions = largest <= _LARGEST_FRACTION
        scaled = _scaled_with_poses if iou_type == "keypoints" else _scaled
        pairs = [
            self._image(*pair, box_format, scaled)
            for pair in zip(predictions, targets, strict=True)
        ]
        return Detections([pair[0] for pair in pairs], [pair[1] for pair in pairs], "xywh")

    def _image(
        self, prediction: _Image, target: _Image, box_format: str, scaled: _Scale
    ) -> tuple[_Image, _Image]:
        original, gain = _width_and_height(target["orig_size"]), _gain(target)
        target = _with_original_area(target)
        if not self._are_fractions:
            return scaled(prediction, box_format, gain), scaled(target, box_format, gain)
        if self._predicts_fractions:
            return scaled(prediction, box_format, original), scaled(target, box_format, original)
        # DETR's way: the predictions are post-processed, and the targets are as the loss has them.
        return scaled(prediction, "xyxy", np.ones(2)), scaled(target, "cxcywh", original)


def _gain(target: _Image) -> FloatArray:
    original = _width_and_height(target["orig_size"])
    return original / _width_and_height(target.get("size", original[::-1]))


def _with_original_area(target: _Image) -> _Image:
    if target.get("area") is None or "orig_size" not in target:
        return target
    return {**target, "area": to_numpy(target["area"]) * _gain(target).prod()}


def _marked(target: _Image) -> _Image:
    """Padding rows get a negative label, which shows them once their blank boxes are gone."""
    boxes, labels = to_numpy(target.get("boxes", ())), to_numpy(target.get("labels", ()))
    if boxes.shape != (labels.size, 4) or not (is_padding := blank(boxes)).any():
        return target
    return {**target, "labels": np.where(is_padding, -1, labels.ravel().astype(np.int64))}


def _with_original_masks(image: _Image, target: _Image) -> _Image:
    """Without its boxes, which masks do not need, and which may be in other units."""
    kept = {key: value for key, value in image.items() if key != "boxes"}
    if "orig_size" in target and "masks" in image:
        kept["masks"] = _stretched(image["masks"], target)
    return kept


def _stretched(masks: Any, target: _Image) -> Iterator[Any]:
    """One at a time, by nearest neighbour. What lies beyond the target's `size` is padding."""
    original = _width_and_height(target["orig_size"])
    resized = _width_and_height(target.get("size", (np.inf, np.inf)))
    for mask in masks:
        if isinstance(mask, Mapping) or np.array_equal(given := np.shape(mask)[:-3:-1], original):
            yield mask
            continue
        filled = resized if (resized <= given).all() else given
        columns, rows = (
            ((np.arange(pixels) + 0.5) * cells / pixels).astype(int)
            for pixels, cells in zip(original, filled, strict=True)
        )
        yield to_numpy(mask).take(columns, axis=-1).take(rows, axis=-2)


def _scaled_with_poses(image: _Image, box_format: str, gain: FloatArray) -> _Image:
    points = np.array(to_numpy(image["keypoints"]), np.float64)
    if points.size:
        points = points if points.ndim == 3 else points.reshape(len(points), -1, 3)
        points[..., :2] *= gain
    return {**_scaled(image, box_format, gain), "keypoints": points}


def _scaled(image: _Image, box_format: str, gain: FloatArray) -> _Image:
    rows = to_numpy(image["boxes"])
    boxes = to_xywh(rows if rows.size else rows.reshape(0, 4), stated_format(image, box_format)).T
    return {**image, "boxes": boxes * np.tile(gain, 2), "box_format": "xywh"}


def _width_and_height(size: Any) -> FloatArray:
    return to_numpy(size).astype(np.float64).reshape(2)[::-1]


def _largest_coordinate(images: PerImage) -> float:
    boxes = (to_numpy(image.get("boxes", ())) for image in images)
    return max(float(each[np.isfinite(each)].max(initial=0)) for each in boxes)
