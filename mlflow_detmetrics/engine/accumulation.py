"""The accumulator: from matches to P-R curves and their average precision.

Within one size band there is a *curve* for each (threshold, class), numbered in that order. It
follows the class's detections down the ranking. Precision rises along a streak of hits and falls at
each false positive, so only the end of a streak, a *peak*, can matter to the interpolated curve.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray, changes, count_before, prefix_sums, ratio


class Lineup:
    """Where P pairs stand among all detections, ranked by class and then by falling score.

    Attributes:
        class_offsets: `(K + 1,)` the first pair of each class, then P.
        counts: `(P,)` whether the pair's detection is a false positive where it is unmatched.
        counted_so_far: `(P,)` the detections of its class that count, down to and with its own.
    """

    def __init__(self, places: IntArray, class_places: IntArray, counts: BoolArray) -> None:
        """From the pairs' `places` in the ranking, the classes' `(K + 1,)`, and `counts` `(N,)`."""
        self.class_offsets = np.searchsorted(places, class_places)
        self.counts = counts.take(places)
        earlier = count_before(counts, class_places[:-1]).repeat(np.diff(self.class_offsets))
        self.counted_so_far = count_before(counts, places + 1) - earlier

    def curve_cells(self, levels: int) -> IntArray:
        """Where each curve begins in a flattened `(T, P)` array, then its size."""
        first_cells = np.arange(levels)[:, None] * len(self.counts) + self.class_offsets[:-1]
        return np.append(first_cells, levels * len(self.counts))

    def excused(self, hit: BoolArray, absorbed: BoolArray) -> BoolArray:
        """`(T, P)` the matches that save a detection from being a false positive."""
        return (hit | absorbed) & self.counts


class Peaks(NamedTuple):
    """Q peaks, by curve and then down the ranking, with the counts from the curve's start."""

    curve: IntArray
    true_positives: IntArray
    false_positives: IntArray


class Steps(NamedTuple):
    """Interpolated curves: each peak holds a precision over a stretch of recall.

    Attributes:
        curve: `(Q,)` rising.
        precision: `(Q,)` the best precision at this recall or more.
        width: `(Q,)` the recall points that the peak is the first to reach; without points, the
            recall that it adds.
    """

    curve: IntArray
    precision: FloatArray
    width: FloatArray


def find_peaks(lineup: Lineup, hit: BoolArray, absorbed: BoolArray) -> tuple[Peaks, IntArray]:
    """The peaks of one size band, and their flat indices into the `(T, P)` matches."""
    excused = lineup.excused(hit, absorbed)
    cells = np.flatnonzero(hit | excused)
    offsets = np.searchsorted(cells, lineup.curve_cells(len(hit)))
    hits, excuses = prefix_sums(hit.take(cells)), prefix_sums(excused.take(cells))
    misses = lineup.counted_so_far.take(cells, mode="wrap")
    misses -= excuses[1:]

    begins_streak = np.append(changes(misses), True)
    begins_streak[offsets] = True
    peaks = np.flatnonzero(begins_streak[1:])
    per_curve = np.diff(np.searchsorted(peaks, offsets))
    curve = np.arange(len(per_curve)).repeat(per_curve)
    hits = hits[1:].take(peaks) - hits.take(offsets[:-1]).repeat(per_curve)
    misses = misses.take(peaks) + excuses.take(offsets[:-1]).repeat(per_curve)
    return Peaks(curve, hits, misses), cells.take(peaks)


def interpolate(peaks: Peaks, objects: IntArray, recall_points: Sequence[float]) -> Steps:
    """Spread the peaks over `recall_points`. `objects` is `(T, K)`."""
    precision = peaks.true_positives / np.maximum(peaks.true_positives + peaks.false_positives, 1)
    recall = peaks.true_positives / np.maximum(objects, 1).take(peaks.curve)
    reached = _points_reached(recall, np.array(recall_points)) if recall_points else recall
    width = reached.copy()
    width[1:] -= reached[:-1] * ~changes(peaks.curve)[1:]
    return Steps(peaks.curve, _best_from_here_on(peaks.curve, precision), width)


def average_precision(steps: Steps, objects: IntArray, points: int) -> FloatArray:
    """`(T, K)`, NaN without objects."""
    area = np.bincount(steps.curve, steps.precision * steps.width, objects.size)
    return np.where(objects > 0, area.reshape(objects.shape) / max(points, 1), np.nan)


def precision_curves(steps: Steps, objects: IntArray, points: int) -> FloatArray:
    """`(T, K, points)`: 0 beyond the recall that a curve reaches, NaN without objects."""
    reached = np.bincount(steps.curve, steps.width, objects.size)
    ends = np.searchsorted(steps.curve, np.arange(objects.size), side="right")
    values = np.insert(steps.precision, ends, 0)
    widths = np.insert(steps.width, ends, points - reached).astype(np.int64)
    curves = values.repeat(widths).reshape(*objects.shape, points)
    curves[objects == 0] = np.nan
    return curves


def final_recall(lineup: Lineup, hit: BoolArray, objects: IntArray) -> FloatArray:
    """The recall at the end of each curve. `(T, P)` -> `(T, K)`, NaN without objects."""
    hits = np.diff(count_before(hit, lineup.curve_cells(len(hit))))
    return ratio(hits.reshape(objects.shape), objects)


def _points_reached(recall: FloatArray, points: FloatArray) -> FloatArray:
    """`searchsorted(points, recall, "right")`, made cheap by the points' even spacing."""
    nearest = np.rint(recall * (len(points) - 1))
    return nearest + (points.take(nearest.astype(np.int64)) <= recall)


def _best_from_here_on(curve: IntArray, precision: FloatArray) -> FloatArray:
    """The running maximum from the end of each curve.

    Complex numbers compare by their real part first, so the maximum restarts with each curve.
    """
    keyed = np.empty(len(curve), np.complex128)
    keyed.real, keyed.imag = -curve[::-1], precision[::-1]
    return np.maximum.accumulate(keyed, out=keyed).imag[::-1]
