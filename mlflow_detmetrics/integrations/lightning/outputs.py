"""Recognises predictions and targets in what a Lightning step returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...inputs.batches.per_image import PerImage, as_dicts, is_image
from ...shapes import SHAPE_KINDS, ShapeKind

_BOX_KEYS = {"boxes", "bboxes", "bbox", "gt_boxes", "gt_bboxes", "pred_boxes", "obb"}
_IMAGE_KEYS = "image", "images", "img", "imgs", "pixel_values", "inputs"


def find_detections(outputs: Any) -> tuple[PerImage, PerImage] | None:
    """The one list of predictions and the one of targets in a tuple or dict, under any names."""
    parts = list(outputs.values()) if isinstance(outputs, Mapping) else outputs
    if not isinstance(parts, list | tuple):
        return None
    lists = [as_dicts(part, "outputs") for part in parts if _is_list_of_images(part)]
    lists = [each for each in lists if all("labels" in image for image in each) and shapes_in(each)]
    # An empty Detections has scores whichever side it is on, so it is the rows that tell.
    ranked = sorted(lists, key=_evidence_of_scores, reverse=True)
    evidence = list(map(_evidence_of_scores, ranked))
    return (ranked[0], ranked[1]) if len(ranked) == 2 and evidence[0] and evidence[1] < 2 else None


def _evidence_of_scores(images: PerImage) -> int:
    """0 without the key, 1 with nothing under it, and 2 with scores."""
    if any("scores" not in image for image in images):
        return 0
    return 2 if any(0 not in np.shape(image["scores"]) for image in images) else 1


def shapes_in(images: PerImage) -> list[ShapeKind]:
    """The kinds of shape that every image has."""
    return [kind for kind in SHAPE_KINDS.values() if all(kind.key in image for image in images)]


def mentions_boxes(value: Any, depth: int = 4) -> bool:
    """Whether a batch or an output looks like a detector's."""
    if isinstance(value, Mapping):
        if not _BOX_KEYS.isdisjoint(value):
            return True
        value = list(value.values())
    is_container = isinstance(value, list | tuple) and depth > 0
    return is_container and any(mentions_boxes(part, depth - 1) for part in value[:8])


def _is_list_of_images(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(map(is_image, value))


def find_images(batch: Any) -> Any:
    """A tensor of images or a list of them: first in a tuple, or under a usual key. Else None."""
    if isinstance(batch, Mapping):
        batch = [batch[key] for key in _IMAGE_KEYS if key in batch]
    part = batch[0] if isinstance(batch, list | tuple) and batch else None
    images = getattr(part, "tensors", part)  # DETR's NestedTensor, torchvision's ImageList.
    first = images[0] if isinstance(images, list | tuple) and images else None
    return images if getattr(images, "ndim", 0) == 4 or getattr(first, "ndim", 0) == 3 else None
