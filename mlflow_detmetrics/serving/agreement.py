"""How far two sets of detections on the same photos agree, from 0 to 1.

A served model never repeats its validation exactly: padding, precision and the neighbours in a
batch all differ. How much that matters depends on the model, so each is held to its own standard:
how well it agrees with itself when a photo gets a narrow border.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray
from ..shapes.box import intersection, iou

_MOST_DETECTIONS = 1000  # In one photo, since all pairs are measured.
_SAME_OBJECT = 0.7
_STANDARD = 0.6, 0.85  # The least and the most that any model is held to.
_CHANCE = 0.6  # The share by which one photo can fall short of the standard.
_FAINT = 0.01  # Detections that score less come and go with the least change.


class Found(NamedTuple):
    """One photo's detections. `boxes` is `(4, N)` x, y, width, height."""

    boxes: FloatArray
    scores: FloatArray
    labels: IntArray

    def highest(self, lowest_score: float) -> "Found":
        """Those from that score up, highest first."""
        rows = np.argsort(-self.scores, kind="stable")[:_MOST_DETECTIONS]
        rows = rows[self.scores[rows] >= lowest_score]
        return Found(self.boxes[:, rows], self.scores[rows], self.labels[rows])


def agreement(
    first: Sequence[Found], second: Sequence[Found], *, objects: int, lowest_score: float
) -> float:
    """How well each side's best detections, as many as there are `objects`, are found by the other.

    A detection counts by its score. It is found by the overlap, times the ratio of the two scores,
    of the likest detection of its class. Those below `lowest_score` are left out.
    """
    ours, theirs = ([each.highest(lowest_score) for each in side] for side in (first, second))
    origin = min(0, lowest_score * 1.001)  # Scores can be logits.
    both = [_credits(*sides, objects, origin) for sides in ((ours, theirs), (theirs, ours))]
    weights, credits = np.hstack(both)
    return float(weights @ credits / weights.sum()) if weights.sum() else 1.0


def least_agreement(with_itself: float, photos: int) -> float:
    """What a model must reach with its evidence. docs/serving.md has the calibration."""
    return float(np.clip(with_itself, *_STANDARD) * (1 - _CHANCE / photos**0.75))


def _credits(
    ours: Sequence[Found], theirs: Sequence[Found], count: int, origin: float
) -> FloatArray:
    """`(2, count)` the weight of our best detections, and how well each is found."""
    columns = []
    for own, other in zip(ours, theirs, strict=True):
        weights, others = own.scores[:, None] - origin, other.scores - origin
        ratio = np.minimum(weights, others) / np.maximum(weights, others).clip(1e-300)
        likeness = _overlaps(own, other) * ratio * (own.labels[:, None] == other.labels)
        credits = np.stack([weights[:, 0], likeness.max(axis=1, initial=0)])
        columns.append(credits[:, _leads(own) & (credits[0] >= _FAINT)])
    table = np.hstack(columns)
    return table[:, np.argsort(-table[0], kind="stable")[:count]]


def _leads(found: Found) -> BoolArray:
    """The best detection of each object. Validation also keeps its second guess at the class."""
    has_area = found.boxes[2:].min(axis=0, initial=np.inf) > 0
    return has_area & ~np.tril(_overlaps(found, found) >= _SAME_OBJECT, -1).any(axis=1)


def _overlaps(first: Found, second: Found) -> FloatArray:
    ours, theirs = first.boxes[:, :, None], second.boxes[:, None, :]
    areas = ours[2] * ours[3], theirs[2] * theirs[3]
    return iou(intersection(ours, theirs), *areas, np.zeros(1, bool))
