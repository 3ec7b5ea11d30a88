"""Recognises predictions and targets in what a Lightning step returns."""

from collections.abc import Mapping
from typing import Any

from ...data.batch import PerImage

_BOX_KEYS = {"boxes", "bboxes", "bbox", "gt_boxes", "gt_bboxes", "pred_boxes"}
_SHAPE_KEYS = {"bbox": "boxes", "segm": "masks", "keypoints": "keypoints"}


def find_detections(outputs: Any) -> tuple[PerImage, PerImage] | None:
    """The one list of predictions and the one of targets in a tuple or dict, under any names."""
    parts = list(outputs.values()) if isinstance(outputs, Mapping) else outputs
    if not isinstance(parts, list | tuple):
        return None
    lists = list(filter(_is_per_image, parts))
    predictions = [images for images in lists if "scores" in images[0]]
    targets = [images for images in lists if "scores" not in images[0]]
    return (predictions[0], targets[0]) if len(predictions) == len(targets) == 1 else None


def iou_types_in(images: PerImage) -> list[str]:
    """The types whose shapes every image has."""
    keys = [image if isinstance(image, Mapping) else {} for image in images]
    return [kind for kind, key in _SHAPE_KEYS.items() if all(key in each for each in keys)]


def mentions_boxes(value: Any, depth: int = 4) -> bool:
    """Whether a batch or an output looks like a detector's."""
    if isinstance(value, Mapping):
        if not _BOX_KEYS.isdisjoint(value):
            return True
        value = list(value.values())
    is_container = isinstance(value, list | tuple) and depth > 0
    return is_container and any(mentions_boxes(part, depth - 1) for part in value[:8])


def _is_per_image(value: Any) -> bool:
    if not isinstance(value, list | tuple) or not value:
        return False
    are_labelled = all(isinstance(each, Mapping) and "labels" in each for each in value)
    return are_labelled and bool(iou_types_in(value))
