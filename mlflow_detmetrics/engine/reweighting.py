"""Scores a result again as if each image occurred some other number of times.

Matches do not depend on the weights, and neither does where the peaks are. So they are found once,
and a new weighting only changes the counts at the peaks.
"""

from collections.abc import Iterator

import numpy as np

from ..arrays import BoolArray, IntArray, count_before, prefix_sums, ratio
from ..data import Instances
from .accumulation import Lineup, Peaks, average_precision, find_peaks, interpolate
from .scoring import BandScores, Matched


class Tally:
    """Counts the rows in stretches `start:stop` of a list, of which only the images are kept."""

    def __init__(self, flags: BoolArray, images: IntArray, start: IntArray, stop: IntArray) -> None:
        """Counts the set `flags` in those stretches of the flattened array."""
        self.images = images.take(np.flatnonzero(flags), mode="wrap")
        self.start, self.stop = count_before(flags, start), count_before(flags, stop)

    def total(self, weights: IntArray) -> IntArray:
        sums = prefix_sums(weights.take(self.images))
        return sums.take(self.stop) - sums.take(self.start)


class BandTallies:
    """Everything that is counted in one size band.

    Attributes:
        curve: `(Q,)` each peak's curve.
        hits: Up to each peak, then over each whole curve.
        counted, excused: Up to each peak. Their difference is the false positives.
        capped_hits: Over each whole curve, for each smaller cap that is reported.
        objects: Of each class.
    """

    def __init__(self, matched: Matched, band: int) -> None:
        scene, truth, matches = matched.scene, matched.scene.truth, matched.matches
        hit, absorbed = matches.outcomes(band)
        counts = scene.counts[band].take(matched.ranking)
        lineup = Lineup(matches.places, matched.class_places, counts)
        peaks, cells = find_peaks(lineup, hit, absorbed)
        self.curve = peaks.curve

        ranked_images = scene.predictions.image.take(matched.ranking)
        class_starts = matched.class_places[:-1].take(peaks.curve, mode="wrap")
        peak_places = matches.places.take(cells, mode="wrap")
        self.counted = Tally(counts, ranked_images, class_starts, peak_places + 1)

        bounds = lineup.curve_cells(len(hit))
        to_peaks, whole_curves = (bounds.take(peaks.curve), cells + 1), (bounds[:-1], bounds[1:])
        images, rank = ranked_images.take(matches.places), scene.rank.take(matches.pairs.detection)
        self.hits = Tally(hit, images, *map(np.append, to_peaks, whole_curves))
        self.excused = Tally(lineup.excused(hit, absorbed), images, *to_peaks)
        self.capped_hits = {
            cap: Tally(hit & (rank < cap), images, *whole_curves)
            for cap in scene.protocol.smaller_caps(band)
        }

        by_class = np.argsort(truth.label, kind="stable")
        classes = np.searchsorted(truth.label.take(by_class), np.arange(len(truth.classes) + 1))
        wanted = scene.wanted[band].take(by_class)
        self.objects = Tally(wanted, truth.image.take(by_class), classes[:-1], classes[1:])


class Reweighting:
    """A result, ready to be scored under many weightings of its images."""

    def __init__(self, matched: Matched) -> None:
        self._protocol = matched.scene.protocol
        self._bands = [BandTallies(matched, band) for band in range(len(self._protocol.bands))]
        sides = matched.scene.truth, matched.scene.predictions
        self._most_per_image = np.maximum(*map(_most_of_one_class, sides))

    def score(self, weights: IntArray) -> Iterator[list[BandScores]]:
        """The scores under each row of `(weightings, images)` whole, non-negative `weights`.

        A count needs far fewer than 64 bits, so several weightings share each integer.
        """
        bits = max(int((weights @ self._most_per_image).max(initial=0)).bit_length(), 1)
        for first in range(0, len(weights), 64 // bits):
            together = weights[first : first + 64 // bits]
            shifts = bits * np.arange(len(together))
            packed = (together << shifts[:, None]).sum(axis=0)
            bands = [self._score_band(band, packed, shifts, bits) for band in self._bands]
            yield from map(list, zip(*bands, strict=True))

    def _score_band(
        self, band: BandTallies, packed: IntArray, shifts: IntArray, bits: int
    ) -> list[BandScores]:
        points, peaks = self._protocol.recall_points, len(band.curve)
        levels = len(self._protocol.iou_thresholds)
        hits, objects = band.hits.total(packed), np.tile(band.objects.total(packed), (levels, 1))
        misses = band.counted.total(packed) - band.excused.total(packed)
        found = {cap: tally.total(packed) for cap, tally in band.capped_hits.items()}

        def scores(shift: int) -> BandScores:
            def own(counts: IntArray) -> IntArray:
                return (counts >> shift) & ((1 << bits) - 1)

            wanted = own(objects)
            steps = interpolate(Peaks(band.curve, own(hits[:peaks]), own(misses)), wanted, points)
            recall = {
                cap: ratio(own(counts).reshape(wanted.shape), wanted)
                for cap, counts in [(None, hits[peaks:]), *found.items()]
            }
            return BandScores(average_precision(steps, wanted, len(points)), recall)

        return list(map(scores, shifts.tolist()))


def _most_of_one_class(side: Instances) -> IntArray:
    """For each image. No count takes in several classes, so none can get more from it."""
    classes, most = side.label.max(initial=0) + 1, np.zeros(len(side.image_offsets) - 1, np.int64)
    cells, rows = np.unique(side.image.astype(np.int64) * classes + side.label, return_counts=True)
    np.maximum.at(most, cells // classes, rows)
    return most
