"""Intersection over union of boxes."""

from dataclasses import dataclass

import numpy as np

from ..data.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class BoxOverlap:
    """The `Overlap` of boxes."""

    detection_boxes: FloatArray
    object_boxes: FloatArray
    crowd: BoolArray

    def detection_areas(self) -> FloatArray:
        return self.detection_boxes[2] * self.detection_boxes[3]

    def reach(self, objects: IntArray, widest: FloatArray, threshold: float) -> FloatArray:
        # At least `threshold` of the detection's width lies inside the object. From 0.5 on, so
        # does its centre; below that, the centre can be outside by the rest of the half width.
        share = min(threshold, 0.5) * 0.999  # The margin covers rounding.
        sides = self.object_boxes[2:].take(objects, axis=1)
        return sides / 2 + (0.5 - share) * np.minimum(sides / share, widest)

    def measure(self, detections: IntArray, objects: IntArray, threshold: float) -> FloatArray:
        found = self.detection_boxes.take(detections, axis=1)
        wanted = self.object_boxes.take(objects, axis=1)
        areas = found[2] * found[3], wanted[2] * wanted[3]
        return iou(intersection(found, wanted), *areas, self.crowd.take(objects))


def intersection(first: FloatArray, second: FloatArray) -> FloatArray:
    """The area that each pair of boxes shares. `(4, N)`, `(4, N)` -> `(N,)`."""
    sides = np.minimum(first[:2] + first[2:], second[:2] + second[2:])
    sides -= np.maximum(first[:2], second[:2])
    np.maximum(sides, 0, out=sides)
    return sides[0] * sides[1]


def iou(
    shared: FloatArray, detection_area: FloatArray, object_area: FloatArray, crowd: BoolArray
) -> FloatArray:
    """Intersection over union; against a crowd, over the detection's area.

    The order of operations is pycocotools', so that values on a threshold fall on the same side.
    """
    union = np.where(crowd, detection_area, detection_area + object_area - shared)
    return shared / np.maximum(union, np.finfo(np.float64).tiny)
