"""Any shape as lines, which is all that a picture needs to know of it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray


class Outlines(NamedTuple):
    """The P points of N shapes. A line of one point is a dot, and a ring ends where it began.

    Attributes:
        points: `(P, 2)` x and y.
        begins: `(P,)` whether a new line begins at the point.
        counts: `(N,)` the points of each shape.
    """

    points: FloatArray
    begins: BoolArray
    counts: IntArray

    @classmethod
    def of_table(cls, points: FloatArray, begins: BoolArray, is_shown: BoolArray) -> "Outlines":
        """From `(N, K, 2)`, `(K,)` and `(N, K)`. A point that is not shown breaks its line."""
        begins = begins | ~np.roll(is_shown, 1, axis=1)
        return cls(points[is_shown], begins[is_shown], is_shown.sum(axis=1))

    @classmethod
    def joined(cls, parts: Iterable["Outlines"]) -> "Outlines":
        empty = cls(np.empty((0, 2)), np.empty(0, bool), np.empty(0, np.int64))
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def lines(self) -> list[tuple[int, FloatArray]]:
        """Each line's shape, and its points."""
        starts = np.flatnonzero(self.begins)
        shapes = np.arange(len(self.counts)).repeat(self.counts)[starts]
        return list(zip(shapes.tolist(), np.split(self.points, starts)[1:], strict=True))


def box_table(boxes: FloatArray) -> tuple[FloatArray, BoolArray, BoolArray]:
    """The arguments of `Outlines.of_table` for a ring around each of `(4, N)` boxes."""
    x, y, width, height = boxes[..., None]
    return ring_table(np.stack([x + width * (0, 1, 1, 0), y + height * (0, 0, 1, 1)], axis=-1))


def ring_table(corners: FloatArray) -> tuple[FloatArray, BoolArray, BoolArray]:
    """Likewise, through `(N, 4, 2)` corners."""
    return corners[:, [0, 1, 2, 3, 0]], np.arange(5) == 0, np.ones((len(corners), 5), bool)
