"""The exact overlap of two simple quadrilaterals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import BoolArray, FloatArray, IntArray
from ..box import intersection, iou
from .column import NEXT, Quads

_PAIRS_AT_ONCE = 2048  # Their 16 pairs of sides then stay in cache.
_DIGITS = 10  # Rounding errors lie below, and must not decide a tie or a value on a threshold.
_TINY = 1e-200


@dataclass(frozen=True)
class QuadOverlap:
    """The `Overlap` of rotated boxes."""

    found: Quads
    wanted: Quads
    crowd: BoolArray

    @property
    def detection_boxes(self) -> FloatArray:
        return self.found.boxes

    @property
    def object_boxes(self) -> FloatArray:
        return self.wanted.boxes

    def detection_areas(self) -> FloatArray:
        return banded_areas(self.found)

    def reach(self, objects: IntArray, widest: FloatArray, threshold: float) -> FloatArray:
        # At least `threshold` of the detection lies across the object's width. Of convex shapes, a
        # triangle can be the widest for that, and have its middle furthest out.
        share, sides = threshold * 0.999, self.object_boxes[2:].take(objects, axis=1)
        beyond = max((1 - share) ** 0.5 - 0.5, 0) * np.minimum(2 * sides / share, widest)
        return sides / 2 + np.maximum(beyond, self._widest_concave / 2)

    def measure(self, detections: IntArray, objects: IntArray, threshold: float) -> FloatArray:
        areas = self.found.area.take(detections), self.wanted.area.take(objects)
        boxes = self.found.boxes.take(detections, axis=1), self.wanted.boxes.take(objects, axis=1)
        crowd = self.crowd.take(objects)
        most = np.minimum(intersection(*boxes), np.minimum(*areas))
        hopeful = np.flatnonzero(iou(most, *areas, crowd) >= threshold * 0.999)
        shared = np.zeros(len(most))
        for at in range(0, len(hopeful), _PAIRS_AT_ONCE):
            pairs = hopeful[at : at + _PAIRS_AT_ONCE]
            first = self.found.corners.take(detections.take(pairs), axis=2)
            shared[pairs] = shared_area(
                first, self.wanted.corners.take(objects.take(pairs), axis=2)
            )
        return iou(np.minimum(shared, most), *areas, crowd).round(_DIGITS)

    @cached_property
    def _widest_concave(self) -> FloatArray:
        """`(2, 1)`. A spike can take the middle of such a detection's box anywhere."""
        sides = self.found.boxes[2:].compress(self.found.inner_corners > 0, axis=1)
        return sides.max(axis=1, keepdims=True, initial=0)


def banded_areas(quads: Quads) -> FloatArray:
    """Without the rounding errors that would take a turned 32 × 32 out of one of its two bands."""
    return quads.area.round(8)


def shared_area(first: FloatArray, second: FloatArray) -> FloatArray:
    """`(2, 4, N)`, `(2, 4, N)` -> `(N,)`.

    A polygon is a signed sum of the strips under its sides. So the shared area is half the signed
    sum, over all pairs of sides, of the area between the two, over the x that both span. Shared,
    parallel and upright sides need no case of their own.
    """
    origin = second[:, :1]
    ours, theirs = _Sides(first[:, :, None] - origin[:, None]), _Sides((second - origin)[:, None])
    left, right = np.maximum(ours.left, theirs.left), np.minimum(ours.right, theirs.right)
    width = np.maximum(right - left, 0)
    start = ours.height_at(left) - theirs.height_at(left)
    end = start + (ours.slope - theirs.slope) * width
    # Two sides that cross enclose two triangles, which is less than the trapezium.
    gaps = np.abs(start) + np.abs(end)
    gaps += 2 * np.minimum(start * end, 0) / (gaps + _TINY)
    gaps *= width
    return np.abs(((gaps * theirs.sign).sum(axis=1) * ours.sign[:, 0]).sum(axis=0)) / 4


class _Sides:
    """From `(2, 4, 1, N)` or `(2, 1, 4, N)` corners. `sign` is that of each side's step in x."""

    def __init__(self, corners: FloatArray) -> None:
        self._x, self._y = corners
        x, y = corners.reshape(2, 4, -1)[:, NEXT].reshape(corners.shape)
        self.left, self.right = np.minimum(self._x, x), np.maximum(self._x, x)
        step = x - self._x
        self.sign = np.sign(step)
        self.slope = (y - self._y) / np.where(np.abs(step) > 1e-100, step, np.inf)

    def height_at(self, x: FloatArray) -> FloatArray:
        return self._y + (x - self._x) * self.slope
