"""Precision, recall and F-score as functions of the score threshold."""

from collections.abc import Iterator
from decimal import ROUND_FLOOR, Context
from typing import NamedTuple

import numpy as np

from ..arrays import Array, FloatArray, ratio
from ..engine.scene import Assignment, Scene
from ..scoring.result import Result

_CURVE_POINTS, _EVEN_STOPS = 500, 1000


class ScoreCurve(NamedTuple):
    """The pooled values when detections at or above each of the rising `scores` are kept."""

    scores: FloatArray
    precision: FloatArray
    recall: FloatArray
    f_score: FloatArray


class ScoreSweep(NamedTuple):
    """The rising scores of the hits and of all counted detections, and the number of objects."""

    hit_scores: FloatArray
    scores: FloatArray
    objects: int

    @classmethod
    def of(cls, scene: Scene, assignment: Assignment) -> "ScoreSweep":
        hit_scores = scene.predictions.scores.take(assignment.hits.detection)
        scores = np.concatenate([hit_scores, scene.predictions.scores[assignment.false_positives]])
        return cls(np.sort(hit_scores), np.sort(scores), int(scene.wanted[0].sum()))

    @classmethod
    def by_class(cls, result: Result, assignment: Assignment) -> Iterator["ScoreSweep"]:
        hits = assignment.is_hit()
        classes = np.split(result.matched.ranking, result.matched.class_places[1:-1])
        for ranked, objects in zip(classes, result.scene.objects_by_class().tolist(), strict=False):
            rows = ranked[::-1]
            scores, is_hit = result.predictions.scores[rows], hits[rows]
            yield cls(scores[is_hit], scores[is_hit | assignment.false_positives[rows]], objects)

    def at(self, thresholds: FloatArray, beta: float) -> ScoreCurve:
        """The pooled rates at each of the rising `thresholds`."""
        hits = len(self.hit_scores) - np.searchsorted(self.hit_scores, thresholds)
        kept = len(self.scores) - np.searchsorted(self.scores, thresholds)
        return ScoreCurve(thresholds, *rates(hits, kept, np.array(self.objects), beta))

    def best_threshold(self, beta: float) -> float | None:
        """The highest of the thresholds that maximise the F-score."""
        if not len(self.scores):
            return None
        curve = self.at(np.append(self.hit_scores, self.scores[-1]), beta)
        ties = curve.f_score >= curve.f_score.max() * (1 - 1e-15)  # Equal but for rounding.
        return float(curve.scores[ties].max())

    def shortened(self, threshold: float) -> float:
        """A threshold that is a score, cut to the fewest digits that keep the same detections."""
        at = int(np.searchsorted(self.scores, threshold))
        if threshold not in self.scores[at : at + 1]:
            return threshold
        dropped = self.scores[at - 1] if at else -np.inf
        shorter = (rounded_down(threshold, digits) for digits in range(2, 17))
        return next((each for each in shorter if each > dropped), threshold)

    def sample(self) -> FloatArray:
        """Thresholds that draw a smooth curve: evenly spread, and dense where the hits are."""
        if not len(self.scores):
            return self.scores
        even = np.linspace(self.scores[0] / 2, self.scores[-1] / 2, _CURVE_POINTS) * 2
        stride = len(self.hit_scores) // _CURVE_POINTS + 1
        return np.union1d(even.clip(*self.scores[[0, -1]]), self.hit_scores[::stride])

    def stops(self) -> FloatArray:
        """Short thresholds for a slider: evenly spread, and dense wherever the scores are."""
        if not len(self.scores):
            return self.scores
        low, high = self.scores[[0, -1]].tolist()
        ends = (0, 1) if low >= 0 and high <= 1 else (low, high)
        shares = np.arange(_EVEN_STOPS + 1) / _EVEN_STOPS
        even = [
            rounded_down(each, 4) for each in (ends[0] * (1 - shares) + ends[1] * shares).tolist()
        ]
        dense = (each[:: len(each) // _CURVE_POINTS + 1] for each in (self.hit_scores, self.scores))
        return np.union1d(even, list(map(self.shortened, np.concatenate([*dense]).tolist())))


def rates(hits: Array, kept: Array, objects: Array, beta: float) -> tuple[FloatArray, ...]:
    """Precision, recall and F-score."""
    f_score = ratio((1 + beta**2) * hits, beta**2 * objects + kept)
    return ratio(hits, kept), ratio(hits, objects), f_score


def rounded_down(value: float, digits: int) -> float:
    """To that many significant digits."""
    return float(Context(digits, ROUND_FLOOR).create_decimal(str(value)))
