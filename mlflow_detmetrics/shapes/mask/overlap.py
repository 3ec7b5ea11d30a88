"""Intersection over union of masks, from their run lengths."""

from dataclasses import dataclass

import numpy as np

from ...arrays import BoolArray, FloatArray, IntArray, prefix_sums
from ...arrays.threads import CHUNK_ROWS, thread_map
from ..box import intersection, iou
from .column import Masks
from .rle import Runs


@dataclass(frozen=True)
class MaskOverlap:
    """The `Overlap` of masks. Those of one image have one size."""

    detections: Masks
    objects: Masks
    crowd: BoolArray

    @property
    def detection_boxes(self) -> FloatArray:
        return self.detections.boxes

    @property
    def object_boxes(self) -> FloatArray:
        return self.objects.boxes

    def detection_areas(self) -> FloatArray:
        return self.detections.area

    def reach(self, objects: IntArray, widest: FloatArray, threshold: float) -> FloatArray:
        # A thin tail can pull a mask's box anywhere, so the boxes need only touch.
        return (self.object_boxes[2:].take(objects, axis=1) + widest) / 2

    def measure(self, detections: IntArray, objects: IntArray, threshold: float) -> FloatArray:
        """Runs are compared only where the boxes and areas leave room for enough overlap."""
        areas = self.detections.area.take(detections), self.objects.area.take(objects)
        boxes = self.detection_boxes.take(detections, 1), self.object_boxes.take(objects, 1)
        crowd = self.crowd.take(objects)
        shared = np.minimum(intersection(*boxes), np.minimum(*areas))
        hopeful = np.flatnonzero(iou(shared, *areas, crowd) >= threshold)

        def refine(batch: slice) -> None:
            pairs = hopeful[batch]
            shared[pairs] = self._shared_pixels(detections.take(pairs), objects.take(pairs))

        batches = self.detections.in_batches(detections.take(hopeful))
        thread_map(refine, batches, len(batches) * CHUNK_ROWS)
        return iou(shared, *areas, crowd)

    def _shared_pixels(self, detections: IntArray, objects: IntArray) -> FloatArray:
        """A run shares what the object covers up to its stop, less that up to its start."""
        if not len(detections):
            return np.empty(0)
        distinct, partner = np.unique(objects, return_inverse=True)
        found, wanted = self.detections.runs(detections), self.objects.runs(distinct)
        # The objects are laid end to end on one line of pixels, and each detection on its partner.
        origins = prefix_sums(self.objects.size.take(distinct, axis=1).prod(axis=0))[:-1]
        covered = prefix_sums(wanted.edges[:, 1] - wanted.edges[:, 0]).repeat(2)[1:-1]
        line = _on_line(wanted, origins)
        up_to = np.interp(_on_line(found, origins.take(partner)), line, covered)
        return np.add.reduceat(up_to[1::2] - up_to[::2], found.offsets[:-1])


def _on_line(runs: Runs, origins: IntArray) -> FloatArray:
    """`(2R,)` all edges, each mask's moved to its origin."""
    positions = origins.astype(np.float64).repeat(2 * np.diff(runs.offsets))
    positions += runs.edges.ravel()
    return positions
