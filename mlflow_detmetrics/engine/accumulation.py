"""The accumulator: from matches to P-R curves and their average precision.

Within one size band there is a *curve* for each (threshold, class), numbered in that order. It
follows the class's detections down the ranking. Precision rises along a streak of hits and falls at
each false positive, so only the end of a streak, a *peak*, can matter to the interpolated curve.
"""

from typing import NamedTuple

import numpy as np

from ..data.arrays import BoolArray, FloatArray, IntArray, changes, prefix_sums, ratio


class Lineup(NamedTuple):
    """Where P matched pairs stand in the ranking of all detections, by class and falling score.

    Attributes:
        position: `(P,)` rising: the place of each pair's detection.
        class_offsets: `(K + 1,)` the place of each class's first detection, then N.
    """

    position: IntArray
    class_offsets: IntArray

    def curve_offsets(self, cells: IntArray, levels: int) -> IntArray:
        """Where each curve begins among rising flat indices into `(T, P)`. `(curves + 1,)`."""
        first_pairs = np.searchsorted(self.position, self.class_offsets[:-1])
        first_cells = np.arange(levels)[:, None] * len(self.position) + first_pairs
        return np.append(np.searchsorted(cells, first_cells.ravel()), len(cells))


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
        width: `(Q,)` the recall points that the peak is the first to reach.
    """

    curve: IntArray
    precision: FloatArray
    width: FloatArray


def find_peaks(lineup: Lineup, hit: BoolArray, absorbed: BoolArray, counts: BoolArray) -> Peaks:
    """The peaks of one size band.

    Args:
        hit, absorbed: `(T, P)` from the matcher.
        counts: `(N,)` along the ranking: whether a detection is a false positive if unmatched.
    """
    levels, pairs = hit.shape
    excused = (hit | absorbed) & counts.take(lineup.position)
    cells = np.flatnonzero(hit | excused)
    offsets = lineup.curve_offsets(cells, levels)
    curve = np.arange(len(offsets) - 1).repeat(np.diff(offsets))

    counted_before = prefix_sums(counts)
    hits_before = prefix_sums(hit.take(cells))
    excused_before = prefix_sums(excused.take(cells))
    misses = np.tile(counted_before.take(lineup.position + 1), levels).take(cells)
    misses -= excused_before[1:]
    peaks = np.flatnonzero(np.roll(changes(misses) | changes(curve), -1))

    curve = curve.take(peaks)
    earlier_misses = np.tile(counted_before.take(lineup.class_offsets[:-1]), levels)
    earlier_misses -= excused_before.take(offsets[:-1])
    return Peaks(
        curve,
        hits_before.take(peaks + 1) - hits_before.take(offsets).take(curve),
        misses.take(peaks) - earlier_misses.take(curve),
    )


def interpolate(peaks: Peaks, objects: IntArray, recall_points: FloatArray) -> Steps:
    """Spread the peaks over `recall_points`. `objects` is `(curves,)`."""
    precision = peaks.true_positives / np.maximum(peaks.true_positives + peaks.false_positives, 1)
    recall = peaks.true_positives / np.maximum(objects, 1).take(peaks.curve)
    reached = _points_reached(recall, recall_points)
    width = reached - np.roll(reached, 1) * ~changes(peaks.curve)
    return Steps(peaks.curve, _best_from_here_on(peaks.curve, precision), width)


def average_precision(steps: Steps, objects: IntArray, points: int) -> FloatArray:
    """`(curves,)`, NaN without objects."""
    area = np.bincount(steps.curve, steps.precision * steps.width, len(objects))
    return np.where(objects > 0, area / points, np.nan)


def precision_curves(steps: Steps, objects: IntArray, points: int) -> FloatArray:
    """`(curves, points)`, NaN without objects."""
    reached = np.bincount(steps.curve, steps.width, len(objects))
    curves = np.zeros((len(objects), points))
    curves[np.arange(points) < reached[:, None]] = steps.precision.repeat(steps.width.astype(int))
    curves[objects == 0] = np.nan
    return curves


def final_recall(lineup: Lineup, hit: BoolArray, objects: IntArray) -> FloatArray:
    """The recall at the end of each curve. `(T, P)` -> `(curves,)`, NaN without objects."""
    return ratio(np.diff(lineup.curve_offsets(np.flatnonzero(hit), len(hit))), objects)


def _points_reached(recall: FloatArray, points: FloatArray) -> FloatArray:
    """`searchsorted(points, recall, "right")` for evenly spaced points, at a fraction of its cost."""
    nearest = np.rint(recall * (len(points) - 1))
    return nearest + (points.take(nearest.astype(np.int64)) <= recall)


def _best_from_here_on(curve: IntArray, precision: FloatArray) -> FloatArray:
    """The running maximum from the end of each curve.

    Complex numbers compare by their real part first, so the maximum restarts with each curve.
    """
    keyed = np.empty(len(curve), np.complex128)
    keyed.real, keyed.imag = -curve[::-1], precision[::-1]
    return np.maximum.accumulate(keyed, out=keyed).imag[::-1]
