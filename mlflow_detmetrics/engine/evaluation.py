"""Runs the stages in turn, and reduces the curves to the reported numbers."""

from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import FloatArray, IntArray, defined, defined_mean, prefix_sums
from ..data.predictions import Predictions
from ..data.truth import Truth
from ..errors import counted
from .accumulation import (
    Lineup,
    Steps,
    average_precision,
    final_recall,
    find_peaks,
    interpolate,
    precision_curves,
)
from .curves import PRCurves
from .protocol import CLASS_STATISTICS, Protocol, Statistic
from .scene import Scene, set_scene
from .threads import thread_map


class BandScores(NamedTuple):
    """One size band's values. `ap` and each cap's `recall` are `(T, K)`, NaN without objects."""

    objects: IntArray
    steps: Steps
    ap: FloatArray
    recall: dict[int | None, FloatArray]

    def select(self, statistic: Statistic, protocol: Protocol) -> FloatArray:
        """The values whose mean is `statistic`. `(thresholds, K)`."""
        table = self.ap if statistic.kind == "AP" else self.recall[statistic.cap]
        return table[protocol.levels(statistic.iou)]


class Evaluation:
    """Predictions scored against the truth.

    Attributes:
        summary: The protocol's numbers, None where undefined.
        per_class: For each class name: `AP`, `AP_50`, `AP_75`, `AR`, `objects`, `detections`.
        pr_curves: The P-R curves as arrays.
        notes: Whatever was left out or cut off, in sentences.
    """

    def __init__(self, truth: Truth, predictions: Predictions, protocol: Protocol) -> None:
        self.truth, self.predictions, self.protocol = truth, predictions, protocol
        self.scene = set_scene(truth, predictions, protocol)
        detections = np.bincount(predictions.label, minlength=len(truth.classes))
        bands = _score_bands(self.scene, prefix_sums(detections))
        self.summary: dict[str, float | None] = {
            statistic.key: defined_mean(bands[statistic.band].select(statistic, protocol))
            for statistic in protocol.statistics
        }
        self.per_class = _per_class(self.scene, bands[0], detections)
        self.pr_curves = _pr_curves(protocol, bands[0])
        self.notes = [*truth.notes, *predictions.notes, *_cap_notes(self.scene)]


def _score_bands(scene: Scene, class_offsets: IntArray) -> list[BandScores]:
    protocol, truth = scene.protocol, scene.truth
    queue, matches = scene.match(protocol.iou_thresholds, slice(None))
    lineup = Lineup(scene.position.take(queue.detection), class_offsets)
    rank = scene.rank.take(queue.detection)
    points = np.array(protocol.recall_points)
    shape = len(protocol.iou_thresholds), len(truth.classes)

    def score_band(band: int) -> BandScores:
        hit = matches.hit[band]
        objects = np.tile(
            np.bincount(truth.label[scene.wanted[band]], minlength=shape[1]), shape[0]
        )
        peaks = find_peaks(
            lineup, hit, matches.absorbed[band], scene.counts[band].take(scene.order)
        )
        steps = interpolate(peaks, objects, points)
        caps = {None, *(each.cap for each in protocol.statistics if each.band == band)}
        recall = {
            cap: final_recall(lineup, hit & (rank < cap) if cap else hit, objects).reshape(shape)
            for cap in caps
        }
        ap = average_precision(steps, objects, len(points)).reshape(shape)
        return BandScores(objects, steps, ap, recall)

    return thread_map(score_band, range(len(protocol.bands)), len(scene.predictions))


def _per_class(scene: Scene, scores: BandScores, detections: IntArray) -> dict[str, dict[str, Any]]:
    classes = scene.truth.classes
    columns: dict[str, list[Any]] = {}
    for statistic in CLASS_STATISTICS:
        values = scores.select(statistic, scene.protocol)
        means = values.mean(axis=0) if len(values) else np.full(len(classes), np.nan)
        columns[statistic.key] = list(map(defined, means.tolist()))
    columns["objects"] = scores.objects[: len(classes)].tolist()
    columns["detections"] = detections.tolist()
    return classes.rows(columns)


def _pr_curves(protocol: Protocol, scores: BandScores) -> PRCurves:
    points = np.array(protocol.recall_points)
    precision = precision_curves(scores.steps, scores.objects, len(points))
    precision = precision.reshape(*scores.ap.shape, len(points))
    return PRCurves(np.array(protocol.iou_thresholds), points, precision, scores.ap)


def _cap_notes(scene: Scene) -> list[str]:
    cap, most = scene.protocol.max_detections[-1], scene.truth.most_of_a_class
    notes = []
    if most > cap:
        notes.append(
            f"An image has {most:,} objects of one class, but only {cap:,} detections count, so "
            "recall cannot reach 1. Raise max_detections to score them all."
        )
    if cut := np.count_nonzero(scene.rank >= cap):
        notes.append(
            f"Left out {counted(cut, 'detection')} beyond the best {cap:,} of a class in an "
            "image (max_detections)."
        )
    return notes
