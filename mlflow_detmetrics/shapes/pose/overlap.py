"""Object keypoint similarity, OKS."""

from dataclasses import dataclass

import numpy as np

from ...arrays import FloatArray, IntArray
from .column import Poses

_PAIRS_PER_BATCH = 4096


@dataclass(frozen=True)
class PoseOverlap:
    """The `Overlap` of poses: the mean, over labelled points, of a Gaussian of the distance."""

    detections: Poses
    objects: Poses
    detection_boxes: FloatArray
    object_boxes: FloatArray
    object_areas: FloatArray
    sigmas: FloatArray

    def detection_areas(self) -> FloatArray:
        return self.detection_boxes[2] * self.detection_boxes[3]

    def reach(self, objects: IntArray, widest: FloatArray, threshold: float) -> FloatArray:
        return np.full((2, len(objects)), np.inf)  # A pose need not lie in its box.

    def measure(self, detections: IntArray, objects: IntArray, threshold: float) -> FloatArray:
        similarity = np.empty(len(objects))
        for first in range(0, len(objects), _PAIRS_PER_BATCH):
            pairs = slice(first, first + _PAIRS_PER_BATCH)
            similarity[pairs] = self._similarity(detections[pairs], objects[pairs])
        return similarity

    def _similarity(self, detections: IntArray, objects: IntArray) -> FloatArray:
        found = self.detections.points.take(detections, axis=0)
        wanted = self.objects.points.take(objects, axis=0)
        offsets, labelled = found - wanted, wanted[..., 2] > 0
        unlabelled = np.flatnonzero(~labelled.any(axis=1))
        offsets[unlabelled, :, :2] = self._outside_box(
            found[unlabelled, :, :2], objects[unlabelled]
        )
        labelled[unlabelled] = True

        exponent = (offsets[..., 0] ** 2 + offsets[..., 1] ** 2) / (2 * self.sigmas) ** 2
        exponent /= -2 * (self.object_areas.take(objects)[:, None] + np.spacing(1))
        # exp is many times slower where it underflows, and such a point adds nothing.
        closeness = np.exp(exponent.clip(min=-700)) * labelled
        return closeness.sum(axis=1) / labelled.sum(axis=1)

    def _outside_box(self, points: FloatArray, objects: IntArray) -> FloatArray:
        """For objects without labels: how far `(pairs, K, 2)` points are from thrice the box."""
        boxes = self.object_boxes.take(objects, axis=1).T[:, None]
        corner, size = boxes[..., :2], boxes[..., 2:]
        return np.maximum(corner - size - points, 0) + np.maximum(points - (corner + size * 2), 0)
