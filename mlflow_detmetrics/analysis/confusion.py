"""What matters in a confusion matrix that is too large to read."""

from typing import NamedTuple

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray
from .operating_point import OperatingPoint
from .outcomes import Cells

_MOST_KEPT_WHOLE = 100
_KEPT_OF_MORE = 30


class Confusion(NamedTuple):
    """How many objects of one class were taken for another, and how many that class has."""

    truth: str
    predicted: str
    objects: int
    out_of: int


class Digest(NamedTuple):
    """A confusion matrix that fits on a page.

    Attributes:
        counts: Square: the `classes`, then the sum of the others if there are any, then background.
        classes: The positions of those that keep their own row and column.
        summed: How many others there are.
        absent: How many classes are left out, as they have neither objects nor kept detections.
    """

    counts: IntArray
    classes: list[int]
    summed: int
    absent: int

    @property
    def shares(self) -> FloatArray:
        """Each cell's share of its row."""
        return self.counts / self.counts.sum(axis=1, keepdims=True).clip(min=1)


def confusions(point: OperatingPoint) -> list[Confusion]:
    """The pairs of classes that are mixed up, first the one that takes most of its class."""
    cells, labels = point.cells, point.labels
    objects = cells.sums(cells.row).tolist()
    filled = np.column_stack(cells[1:])[_are_swaps(cells)].tolist()
    pairs = [Confusion(labels[row], labels[column], n, objects[row]) for row, column, n in filled]
    return sorted(pairs, key=lambda pair: -pair.objects / pair.out_of)


def digest_of(point: OperatingPoint) -> Digest:
    cells = point.cells
    background = cells.side - 1
    present = np.flatnonzero((cells.sums(cells.row) + cells.sums(cells.column))[:-1])
    kept = present if len(present) <= _MOST_KEPT_WHOLE else _most_confused(cells, present)
    others = len(present) - len(kept)
    groups = np.full(cells.side, len(kept))
    groups[kept], groups[-1] = np.arange(len(kept)), len(kept) + bool(others)
    return Digest(cells.matrix(groups), kept.tolist(), others, background - len(present))


def _are_swaps(cells: Cells) -> BoolArray:
    return (cells.row != cells.column) & (np.maximum(cells.row, cells.column) < cells.side - 1)


def _most_confused(cells: Cells, present: IntArray) -> IntArray:
    """The classes most often swapped with another; on a tie, with background. In class order."""
    kinds = _are_swaps(cells), np.maximum(cells.row, cells.column) == cells.side - 1
    swaps, with_background = (cells.sums(cells.row, k) + cells.sums(cells.column, k) for k in kinds)
    worst_first = present[np.lexsort((-with_background[present], -swaps[present]))]
    return np.sort(worst_first[:_KEPT_OF_MORE])
