"""Runs the stages in turn: rank, pair, match, accumulate."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, BoolArray, FloatArray, IntArray, defined_mean, prefix_sums
from ..arrays.threads import CHUNK_ROWS, side_by_side, thread_map
from ..data import Predictions, Truth
from .accumulation import Lineup, average_precision, final_recall, find_peaks, interpolate
from .matching import Lanes, match
from .protocols import Protocol, Statistic
from .ranking import order_by_score
from .scene import Scene

_CELLS_PER_JOB = 4 * CHUNK_ROWS


class Matched:
    """A scene with its matches at every threshold and size band.

    Attributes:
        ranking: `(N,)` the detections by class, then falling score, then image.
        class_places: `(K + 1,)` where each class begins in the ranking, then N.
    """

    def __init__(self, truth: Truth, predictions: Predictions, protocol: Protocol) -> None:
        self.ranking, self.scene = side_by_side(
            lambda: order_by_score(predictions.label, predictions.scores),
            lambda: Scene(truth, predictions, protocol),
            len(predictions),
        )
        classes = np.arange(len(truth.classes) + 1)
        self.class_places = np.searchsorted(predictions.label, classes, sorter=self.ranking)
        lanes = Lanes(protocol.iou_thresholds, self.scene.wanted, self.scene.reusable)
        self.matches = match(self.scene.candidates, predictions.image, self.ranking, lanes)

    def lineup(self, band: int) -> Lineup:
        counts = self.scene.counts[band].take(self.ranking)
        return Lineup(self.matches.places, self.class_places, counts)


class BandScores(NamedTuple):
    """One size band's values for T thresholds and K classes, NaN without objects.

    Attributes:
        ap: `(T, K)`.
        recall: `(T, K)` for each of the smaller caps, and under None for the largest.
    """

    ap: FloatArray
    recall: dict[int | None, FloatArray]

    def select(self, statistic: Statistic, scene: Scene) -> FloatArray:
        """The values whose mean is `statistic`. `(thresholds, classes)`."""
        recall = self.recall.get(statistic.cap, self.recall[None])
        table = self.ap if statistic.kind == "AP" else recall
        if statistic.frequency:
            table = table[:, scene.truth.classes.frequencies == statistic.frequency]
        return table[scene.protocol.levels(statistic.iou)]


def score_bands(matched: Matched) -> list[BandScores]:
    scene = matched.scene
    rank = scene.rank.take(matched.matches.pairs.detection)
    bands = range(len(scene.protocol.bands))
    return thread_map(lambda band: _score_band(matched, band, rank), bands, len(scene.predictions))


def summarise(bands: list[BandScores], scene: Scene) -> dict[str, float | None]:
    """The protocol's numbers, None where undefined."""
    statistics = scene.protocol.statistics
    return {each.key: defined_mean(bands[each.band].select(each, scene)) for each in statistics}


def ap_of_outcomes(
    scene: Scene, label: IntArray, hits: BoolArray, false_positives: BoolArray, objects: IntArray
) -> FloatArray:
    """Each class's AP if the scene's detections had these `(N,)` classes and fates. `(K,)`."""
    ranking = order_by_score(label, scene.predictions.scores)
    places = np.flatnonzero(hits.take(ranking))
    class_places = prefix_sums(np.bincount(label, minlength=len(objects)))
    lineup = Lineup(places, class_places, false_positives.take(ranking))
    peaks, _ = find_peaks(lineup, np.ones((1, len(places)), bool), np.zeros((1, len(places)), bool))
    points = scene.protocol.recall_points
    return average_precision(interpolate(peaks, objects, points), objects, len(points))


def _score_band(matched: Matched, band: int, rank: Array) -> BandScores:
    scene, protocol = matched.scene, matched.scene.protocol
    hit, absorbed = matched.matches.outcomes(band)
    lineup, points = matched.lineup(band), protocol.recall_points
    objects = np.tile(scene.objects_by_class(band), (len(hit), 1))

    ap = np.empty(objects.shape)
    levels_per_job = _CELLS_PER_JOB // (len(rank) + 1) + 1
    for first in range(0, len(hit), levels_per_job):
        levels = slice(first, first + levels_per_job)
        peaks, _ = find_peaks(lineup, hit[levels], absorbed[levels])
        steps = interpolate(peaks, objects[levels], points)
        ap[levels] = average_precision(steps, objects[levels], len(points))

    caps = [None, *protocol.smaller_caps(band)]
    recall = {
        cap: final_recall(lineup, hit & (rank < cap) if cap else hit, objects) for cap in caps
    }
    return BandScores(ap, recall)
