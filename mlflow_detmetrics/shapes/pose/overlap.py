"""Object keypoint similarity, OKS."""

from dataclasses import dataclass

import numpy as np

from ...arrays import FloatArray, IntArray
from ...arrays.threads import CHUNK_ROWS, thread_map
from .column import Poses

_NEGLIGIBLE = -40  # As an exponent, below the last bit of any threshold.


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
        step = CHUNK_ROWS // len(self.sigmas) + 1

        def fill(first: int) -> None:
            pairs = slice(first, first + step)
            similarity[pairs] = self._similarity(detections[pairs], objects[pairs])

        thread_map(fill, range(0, len(objects), step), len(objects) * len(self.sigmas))
        return similarity

    def _similarity(self, detections: IntArray, objects: IntArray) -> FloatArray:
        found = self.detections.points.take(detections, axis=0)
        wanted = self.objects.points.take(objects, axis=0)
        labelled = wanted[..., 2] > 0
        counts = np.einsum("ij->i", labelled, dtype=np.int64)
        unlabelled = np.flatnonzero(counts == 0)
        offsets = np.subtract(found, wanted, out=wanted)
        if len(unlabelled):
            outside = self._outside_box(found[unlabelled, :, :2], objects[unlabelled])
            offsets[unlabelled, :, :2], labelled[unlabelled] = outside, True
            counts[unlabelled] = len(self.sigmas)

        offsets *= offsets
        exponent = offsets[..., 0] + offsets[..., 1]
        exponent /= (2 * self.sigmas) ** 2
        exponent /= -2 * (self.object_areas.take(objects)[:, None] + np.spacing(1))
        # exp is the slow part, and most points are too far off to add anything.
        near = np.flatnonzero(labelled & (exponent > _NEGLIGIBLE))
        closeness = np.exp(exponent.take(near))
        return np.bincount(near // len(self.sigmas), closeness, len(objects)) / counts

    def _outside_box(self, points: FloatArray, objects: IntArray) -> FloatArray:
        """For objects without labels: how far `(pairs, K, 2)` points are from thrice the box."""
        boxes = self.object_boxes.take(objects, axis=1).T[:, None]
        corner, size = boxes[..., :2], boxes[..., 2:]
        return np.maximum(corner - size - points, 0) + np.maximum(points - (corner + size * 2), 0)
