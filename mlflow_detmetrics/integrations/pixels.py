"""Takes boxes back to the original image, where targets have DETR's `orig_size` and `size`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import FloatArray
from ..data.batch import PerImage
from ..data.boxes import to_xywh
from ..data.tensors import to_numpy

_LARGEST_FRACTION = 1.5  # A box can reach over the edge.


class Detections(NamedTuple):
    predictions: PerImage
    targets: PerImage | None
    box_format: str


class OriginalPixels:
    """Converts one job's batches. A batch without boxes is taken to be like the one before.

    Attributes:
        lacks_sizes: Boxes came as fractions of an image whose size was not given.
    """

    def __init__(self) -> None:
        self.lacks_sizes = False
        self._are_fractions, self._predicts_fractions = True, False

    def convert(self, detections: Detections) -> Detections:
        predictions, targets, box_format = detections
        if not targets or len(targets) != len(predictions):
            return detections
        has_sizes = all("orig_size" in target for target in targets)
        if (largest := _largest_coordinate(targets)) > 0:
            self._are_fractions = largest <= _LARGEST_FRACTION
            self.lacks_sizes = self._are_fractions and not has_sizes
        if not has_sizes:
            return detections
        if (largest := _largest_coordinate(predictions)) > 0:
            self._predicts_fractions = largest <= _LARGEST_FRACTION
        pairs = [self._image(*pair, box_format) for pair in zip(predictions, targets, strict=True)]
        return Detections([pair[0] for pair in pairs], [pair[1] for pair in pairs], "xywh")

    def _image(
        self, prediction: Mapping[str, Any], target: Mapping[str, Any], box_format: str
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        original = _width_and_height(target["orig_size"])
        gain = original / _width_and_height(target.get("size", target["orig_size"]))
        target = _with_original_area(target, gain)
        if not self._are_fractions:
            return _scaled(prediction, box_format, gain), _scaled(target, box_format, gain)
        if self._predicts_fractions:
            return _scaled(prediction, box_format, original), _scaled(target, box_format, original)
        # DETR's way: the predictions are post-processed, and the targets are as the loss has them.
        return _scaled(prediction, "xyxy", np.ones(2)), _scaled(target, "cxcywh", original)


def _with_original_area(target: Mapping[str, Any], gain: FloatArray) -> Mapping[str, Any]:
    if target.get("area") is None:
        return target
    return {**target, "area": to_numpy(target["area"]) * gain.prod()}


def _scaled(image: Mapping[str, Any], box_format: str, gain: FloatArray) -> dict[str, Any]:
    rows = to_numpy(image["boxes"])
    boxes = to_xywh(rows if rows.size else rows.reshape(0, 4), box_format).T
    return {**image, "boxes": boxes * np.tile(gain, 2)}


def _width_and_height(size: Any) -> FloatArray:
    return to_numpy(size).astype(np.float64).reshape(2)[::-1]


def _largest_coordinate(images: PerImage) -> float:
    boxes = (to_numpy(image.get("boxes", ())) for image in images)
    return max(float(each[np.isfinite(each)].max(initial=0)) for each in boxes)
