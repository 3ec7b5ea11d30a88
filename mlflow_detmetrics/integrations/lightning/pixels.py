"""Takes shapes back to the original image, where targets have DETR's `orig_size` and `size`."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...arrays.tensors import to_numpy
from ...data.boxes import LARGEST_FRACTION, are_fractions, to_xywh
from ...errors import InputError
from ...inputs.batches.padding import blank
from ...inputs.batches.per_image import PerImage, stated_format
from ...shapes import BOXES, ShapeKind
from ...shapes.resizing import Resize

_Image = Mapping[str, Any]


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

    def cannot_convert_yet(self, detections: Detections, shape: ShapeKind) -> bool:
        """Whether the batch is to be scaled, while no target has yet shown what units it is in."""
        targets = detections.targets
        if self._knows_units or not targets or shape.is_raster:
            return False
        is_scaled = all("orig_size" in target and "boxes" in target for target in targets)
        return is_scaled and not _largest_coordinate(targets)

    def convert(self, detections: Detections, shape: ShapeKind) -> Detections:
        predictions, targets, box_format = detections
        if not targets or len(targets) != len(predictions):
            return detections
        targets = list(map(_with_original_area, targets))
        if shape.is_raster:
            found = [_rasters(*pair, shape) for pair in zip(predictions, targets, strict=True)]
            wanted = [_rasters(_marked(target), target, shape) for target in targets]
            return Detections(found, wanted, box_format)
        has_sizes = all("orig_size" in target for target in targets)
        if has_sizes and not all(BOXES.key in image for image in (*predictions, *targets)):
            found, wanted = (
                list(map(partial(_boxless, shape), side, targets))
                for side in (predictions, targets)
            )
            return Detections(found, wanted, box_format)
        if largest := _largest_coordinate(targets):
            self._are_fractions, self._knows_units = largest <= LARGEST_FRACTION, True
            self.lacks_sizes = self._are_fractions and not has_sizes
        if not has_sizes:
            return detections
        if largest := _largest_coordinate(predictions):
            self._predicts_fractions = largest <= LARGEST_FRACTION
        found, wanted = [], []
        for prediction, target in zip(predictions, targets, strict=True):
            resize = _resize(target, otherwise=target["orig_size"])
            resize = Resize(resize.original, (1, 1)) if self._are_fractions else resize
            if self._are_fractions and not self._predicts_fractions:
                # DETR's way: predictions are post-processed, and targets are as the loss has them.
                found.append(_scaled(prediction, shape, "xyxy", Resize((1, 1), (1, 1))))
                wanted.append(_scaled(target, shape, "cxcywh", resize))
            else:
                found.append(_scaled(prediction, shape, box_format, resize))
                wanted.append(_scaled(target, shape, box_format, resize))
        return Detections(found, wanted, "xywh")


def _resize(target: _Image, *, otherwise: Any) -> Resize:
    """`otherwise` stands in for a `size` that is not given."""
    sizes = target["orig_size"], target.get("size", otherwise)
    return Resize(*(to_numpy(size).astype(np.float64).reshape(2)[::-1] for size in sizes))


def _with_original_area(target: _Image) -> _Image:
    if target.get("area") is None or "orig_size" not in target:
        return target
    return {**target, "area": _resize(target, otherwise=target["orig_size"]).areas(target["area"])}


def _scaled(image: _Image, shape: ShapeKind, box_format: str, resize: Resize) -> _Image:
    rows = to_numpy(image["boxes"])
    boxes = to_xywh(rows if rows.size else rows.reshape(0, 4), stated_format(image, box_format)).T
    given = {**image, "boxes": boxes, "box_format": "xywh"}
    return given | {kind.key: kind.to_original(given[kind.key], resize) for kind in {BOXES, shape}}


def _boxless(shape: ShapeKind, image: _Image, target: _Image) -> _Image:
    """With no boxes to show the units, shapes are in the pixels of `size`."""
    places = to_numpy(target.get(shape.key, ()))
    if places.any() and are_fractions(places[..., :2]):
        raise InputError(f"The targets' {shape.plural} are fractions of the image. Give pixels.")
    resize = _resize(target, otherwise=target["orig_size"])
    kept = {key: value for key, value in image.items() if key != BOXES.key}
    return kept | {shape.key: shape.to_original(image[shape.key], resize)}


def _rasters(image: _Image, target: _Image, shape: ShapeKind) -> _Image:
    """Without its boxes, which rasters do not need, and which may be in other units."""
    kept = {key: value for key, value in image.items() if key != "boxes"}
    if "orig_size" in target and shape.key in image:
        resize = _resize(target, otherwise=(np.inf, np.inf))
        kept[shape.key] = shape.to_original(image[shape.key], resize)
    return kept


def _marked(target: _Image) -> _Image:
    """Padding rows get a negative label, which shows them once their blank boxes are gone."""
    boxes, labels = to_numpy(target.get("boxes", ())), to_numpy(target.get("labels", ()))
    if boxes.shape != (labels.size, 4) or not (is_padding := blank(boxes)).any():
        return target
    return {**target, "labels": np.where(is_padding, -1, labels.ravel().astype(np.int64))}


def _largest_coordinate(images: PerImage) -> float:
    boxes = (to_numpy(image.get("boxes", ())) for image in images)
    return max(float(each[np.isfinite(each)].max(initial=0)) for each in boxes)
