"""What was paired with what. The matrix, the counts by image and the pictures all read this."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..arrays import Array, BoolArray, FloatArray, IntArray
from ..engine.pairing import Pairs
from ..engine.scene import Assignment, Scene

OUTCOME_NAMES = "hit", "wrong class", "false alarm", "missed"
HIT, WRONG_CLASS, FALSE_ALARM, MISSED = range(4)
NONE = -1  # As a class, this indexes the background's row or column of the matrix.


class Cells(NamedTuple):
    """The filled cells of a confusion matrix. With thousands of classes, few are."""

    side: int
    row: IntArray
    column: IntArray
    counts: IntArray

    def sums(self, line: IntArray, chosen: BoolArray | bool = True) -> IntArray:
        """`(side,)` the `chosen` cells, added up along their `row` or their `column`."""
        return np.bincount(line, self.counts * chosen, self.side).astype(np.int64)

    def matrix(self, groups: IntArray | None = None) -> IntArray:
        """Dense. `groups` gives each class a line, which several can share."""
        lines = np.arange(self.side) if groups is None else groups
        matrix = np.zeros((lines.max() + 1,) * 2, np.int64)
        np.add.at(matrix, (lines[self.row], lines[self.column]), self.counts)
        return matrix


class Outcomes(NamedTuple):
    """A row for each count of the confusion matrix. What a row lacks is `NONE`, or NaN.

    Attributes:
        kind: A position in `OUTCOME_NAMES`.
        detection, object: Rows of the predictions and of the truth.
    """

    kind: IntArray
    image: IntArray
    detection: IntArray
    object: IntArray
    predicted_class: IntArray
    true_class: IntArray
    iou: FloatArray

    @classmethod
    def of(cls, scene: Scene, assignment: Assignment, kept: BoolArray, iou: float) -> "Outcomes":
        """The protocol's own hits, then leftovers matched across classes, then the background."""
        hits = assignment.hits.where(kept.take(assignment.hits.detection))
        stray, missed = assignment.false_positives & kept, scene.unfound(hits)
        mixed_up, _ = scene.match_once(pairs_across_classes(scene, stray, missed, iou), iou, missed)
        stray[mixed_up.detection] = missed[mixed_up.object] = False
        alarms, misses = np.flatnonzero(stray), np.flatnonzero(missed)
        parts = [
            hits,
            mixed_up,
            Pairs(alarms, np.full(len(alarms), NONE), np.full(len(alarms), np.nan)),
            Pairs(np.full(len(misses), NONE), misses, np.full(len(misses), np.nan)),
        ]
        detection, wanted, overlap = map(np.concatenate, zip(*parts, strict=True))
        found, truth = scene.predictions, scene.truth
        return cls(
            kind=np.arange(len(parts)).repeat([len(part.iou) for part in parts]),
            image=np.maximum(values_at(found.image, detection), values_at(truth.image, wanted)),
            detection=detection,
            object=wanted,
            predicted_class=values_at(found.label, detection),
            true_class=values_at(truth.label, wanted),
            iou=overlap,
        )

    def take(self, rows: IntArray) -> "Outcomes":
        columns: Iterable[Array] = self
        return Outcomes(*(column.take(rows) for column in columns))

    def where(self, flags: BoolArray) -> "Outcomes":
        return self.take(np.flatnonzero(flags))

    def cells(self, classes: int) -> "Cells":
        side = classes + 1
        places = self.true_class % side * side + self.predicted_class % side
        filled, count = np.unique(places, return_counts=True)
        return Cells(side, *np.divmod(filled, side), count)

    def by_image(self, images: int) -> IntArray:
        """`(images, 4)` how often each outcome occurs."""
        kinds = len(OUTCOME_NAMES)
        return np.bincount(self.image * kinds + self.kind, None, images * kinds).reshape(-1, kinds)


def pairs_across_classes(
    scene: Scene, detections: BoolArray, objects: BoolArray, iou: float
) -> Pairs:
    """The chosen detections that lie on a chosen object of another class."""
    pairs = scene.pairs_of_any_class(detections, objects, iou)
    return pairs.where(scene.predictions.label[pairs.detection] != scene.truth.label[pairs.object])


def values_at(column: Array, rows: IntArray, otherwise: float = NONE) -> Array:
    """`column[..., rows]`, with `otherwise` where a row is `NONE`."""
    values = np.full((*column.shape[:-1], len(rows)), otherwise, column.dtype)
    values[..., rows != NONE] = column[..., rows[rows != NONE]]
    return values
