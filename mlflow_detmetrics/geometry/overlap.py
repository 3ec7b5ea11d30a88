"""What the engine needs to know about a kind of shape."""

from typing import Protocol

from ..data.arrays import FloatArray, IntArray


class Overlap(Protocol):
    """Measures detections against objects. Both are given as rows."""

    @property
    def detection_boxes(self) -> FloatArray:
        """`(4, N)` the box around each detection."""

    @property
    def object_boxes(self) -> FloatArray:
        """`(4, G)` the box around each object."""

    def detection_areas(self) -> FloatArray:
        """`(N,)` the area that places a detection in a size band."""

    def reach(self, objects: IntArray, widest: FloatArray, threshold: float) -> FloatArray:
        """`(2, objects)` how far in x and y a detection's centre can be from an object's.

        Any further, and their overlap is below `threshold`. No detection is wider or taller than
        `widest`, which is `(2, 1)`.
        """

    def measure(self, detections: IntArray, objects: IntArray, threshold: float) -> FloatArray:
        """`(pairs,)` the overlap of each pair. Values below `threshold` need not be exact."""
