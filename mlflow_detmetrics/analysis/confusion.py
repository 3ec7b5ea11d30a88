"""What matters in a confusion matrix that is too large to read."""

from typing import NamedTuple

import numpy as np

from ..arrays import FloatArray, IntArray
from .operating_point import OperatingPoint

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
    matrix, labels = point.confusion_matrix, point.labels
    objects = matrix.sum(axis=1).tolist()
    pairs = [
        Confusion(labels[row], labels[column], int(matrix[row, column]), objects[row])
        for row, column in np.argwhere(matrix[:-1, :-1]).tolist()
        if row != column
    ]
    return sorted(pairs, key=lambda pair: -pair.objects / pair.out_of)


def digest_of(point: OperatingPoint) -> Digest:
    matrix = point.confusion_matrix
    background = len(matrix) - 1
    present = np.flatnonzero((matrix.sum(axis=0) + matrix.sum(axis=1))[:-1])
    kept = present if len(present) <= _MOST_KEPT_WHOLE else _most_confused(matrix, present)
    others = np.setdiff1d(present, kept)
    groups = [group for group in (*kept[:, None], others, [background]) if len(group)]
    rows = np.stack([matrix[group].sum(axis=0) for group in groups])
    counts = np.stack([rows[:, group].sum(axis=1) for group in groups], axis=1)
    return Digest(counts, kept.tolist(), len(others), background - len(present))


def _most_confused(matrix: IntArray, present: IntArray) -> IntArray:
    """The classes most often swapped with another; on a tie, with background. In class order."""
    between = matrix[:-1, :-1]
    swaps = between.sum(axis=0) + between.sum(axis=1) - 2 * between.diagonal()
    with_background = matrix[-1, :-1] + matrix[:-1, -1]
    worst_first = present[np.lexsort((-with_background[present], -swaps[present]))]
    return np.sort(worst_first[:_KEPT_OF_MORE])
