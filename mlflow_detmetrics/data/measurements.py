"""Describes a truth's objects by lengths in pixels, so that two truths can be held side by side."""

from collections.abc import Collection

import numpy as np

from .arrays import BoolArray, FloatArray, IntArray
from .truth import Truth

PIXELS = 1 + 1e-6  # By how much two lengths may differ, and still be the same.
_FAR = 1e9

Measurements = dict[str, list[FloatArray]]


def measure(truth: Truth, iou_type: str, flags: Collection[str]) -> Measurements:
    """Lengths, one per object, under the name of what they measure.

    `flags` names the columns of flags that the scoring reads, besides `crowd`.
    """
    found = {"boxes": _sides(truth.boxes), "areas": [_per_outline(truth.area, truth.boxes)]}
    if iou_type == "segm":
        masks = truth.require_masks()
        area = _per_outline(masks.area, masks.boxes)
        found["masks"] = [*_sides(masks.boxes), *masks.centroids(), area]
    if iou_type == "keypoints":
        poses = truth.require_poses()
        x, y, visibility = poses.points.T
        found["keypoints"] = [row for xy in (x, y) for row in np.where(visibility > 0, xy, _FAR)]
        found["keypoints"] += _flagged(truth, poses.blank)
        found["areas"] += _flagged(truth, np.isnan(truth.stated_area))  # OKS has another scale.
    return found | {f"{name} flags": _flagged(truth, getattr(truth, name)) for name in flags}


def in_order(rows: list[FloatArray], kinds: IntArray) -> FloatArray:
    """Sorting within a kind makes the objects' order irrelevant, and cannot widen a difference."""
    return np.array([row.take(np.lexsort((row, kinds))) for row in rows])


def _flagged(truth: Truth, flags: BoolArray) -> list[FloatArray]:
    """Where the flagged objects are, which shows a flag that has passed to another object."""
    return [np.where(flags, side, _FAR) for side in _sides(truth.boxes)]


def _sides(boxes: FloatArray) -> list[FloatArray]:
    """With two diagonals, which tell objects apart that have traded one coordinate."""
    x, y, width, height = boxes
    return [x, y, x + width, y + height, (x + y) / 2, (x - y) / 2]


def _per_outline(area: FloatArray, boxes: FloatArray) -> FloatArray:
    """Moving every side by a pixel changes an area by about the length of its outline."""
    return area / (2 * boxes[2:].sum(axis=0, dtype=np.float64) + 4)
