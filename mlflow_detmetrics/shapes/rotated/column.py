"""Quadrilaterals as a column."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import BoolArray, FloatArray, IntArray
from ...data import Annotations
from ...data.boxes import LARGEST_COORDINATE
from ...errors import InputError
from .angles import corners_of

NEXT = [1, 2, 3, 0]
_FLAT = 1e-12  # The sine below which a corner is taken for a straight line.


@dataclass(frozen=True, eq=False)
class Quads:
    """N quadrilaterals, with their corners in order around them, in either direction.

    Attributes:
        corners: `(2, 4, N)` x and y.
        are_rectangles: Whether that is known of them all.
    """

    corners: FloatArray
    are_rectangles: bool = False

    @classmethod
    def of(cls, rows: FloatArray, *, are_rectangles: bool = False) -> "Quads":
        """From `(N, 4, 2)`."""
        return cls(np.ascontiguousarray(rows.T, np.float64), are_rectangles)

    def take(self, rows: IntArray) -> "Quads":
        return Quads(self.corners.take(rows, axis=2), self.are_rectangles)

    @cached_property
    def boxes(self) -> FloatArray:
        """`(4, N)` the upright box around each."""
        low = self.corners.min(axis=1)
        return np.concatenate([low, self.corners.max(axis=1) - low])

    @cached_property
    def area(self) -> FloatArray:
        """`(N,)`: half the cross product of the diagonals."""
        (x, other_x), (y, other_y) = self.corners[:, 2:] - self.corners[:, :2]
        return np.abs(x * other_y - y * other_x) / 2

    @cached_property
    def inner_corners(self) -> IntArray:
        """`(N,)` how many turn the other way: 0 if it is convex, 1 if concave, 2 if it crosses."""
        if self.are_rectangles:
            return np.zeros(self.corners.shape[2], np.int64)
        x, y = self.corners[:, NEXT] - self.corners
        turns, flat = x * y[NEXT] - y * x[NEXT], _FLAT * (x * x + y * y).max(axis=0)
        return np.minimum((turns > flat).sum(axis=0), (turns < -flat).sum(axis=0))

    def unsound(self) -> BoolArray:
        """`(N,)` whether a coordinate is not finite."""
        return ~(np.abs(self.corners).max(axis=(0, 1)) <= LARGEST_COORDINATE)

    def crossing(self) -> BoolArray:
        """`(N,)` whether two sides cross."""
        return self.inner_corners == 2


def build_quads(annotations: Annotations) -> Quads:
    given = np.asarray(annotations.loaded("obb"))
    if given.shape[1:] not in ((5,), (4, 2)):
        raise InputError(f"{annotations.origin}: `obb` must be (N, 5) or (N, 4, 2).")
    has_angles = given.ndim == 2
    corners = corners_of(given, annotations.origin) if has_angles else given.copy()
    quads = Quads.of(corners, are_rectangles=has_angles)
    for find, problem in (
        (quads.unsound, "Its numbers must be finite, and its size cannot be negative."),
        (quads.crossing, "Its sides cross. Give the corners in order around it."),
    ):
        if (faulty := find()).any():
            row = int(faulty.argmax())
            shown = "unusable" if np.isnan(given[row]).all() else given[row].tolist()
            raise annotations.refuse(row, f"the rotated box is {shown}. {problem}")
    return quads
