"""An evaluation: the engine's curves, reduced to the reported numbers."""

from typing import Any

import numpy as np

from ..data.arrays import defined
from ..data.predictions import Predictions
from ..data.truth import Truth
from ..errors import counted
from .curves import PRCurves
from .overlaps import BODY_SHARE
from .protocol import CLASS_STATISTICS, CURVE_POINTS, Protocol
from .scene import Scene
from .scoring import BandScores, Matched, match_all, score_bands, summarise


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
        self.matched = matched = match_all(truth, predictions, protocol)
        bands = score_bands(matched)
        self.scene = matched.scene
        self.summary = summarise(bands, self.scene)
        self.per_class = _per_class(matched, bands[0])
        self.pr_curves = _pr_curves(protocol, bands[0])
        self.notes = [*truth.notes, *predictions.notes, *_cap_notes(self.scene)]
        self.notes += _area_notes(self.scene)


def _per_class(matched: Matched, scores: BandScores) -> dict[str, dict[str, Any]]:
    scene, classes = matched.scene, matched.scene.truth.classes
    columns: dict[str, list[Any]] = {}
    for statistic in CLASS_STATISTICS:
        values = scores.select(statistic, scene)
        means = values.mean(axis=0) if len(values) else np.full(len(classes), np.nan)
        columns[statistic.key] = list(map(defined, means.tolist()))
    columns["objects"] = scene.objects_by_class().tolist()
    columns["detections"] = np.diff(matched.class_places).tolist()
    return classes.rows(columns)


def _pr_curves(protocol: Protocol, scores: BandScores) -> PRCurves:
    axes = np.array(protocol.iou_thresholds), np.array(CURVE_POINTS)
    return PRCurves(*axes, scores.precision, scores.ap)


def _cap_notes(scene: Scene) -> list[str]:
    if not scene.protocol.max_detections:
        return []
    cap, most = scene.protocol.max_detections[-1], scene.truth.most_of_a_class
    notes = []
    if most > cap:
        notes.append(
            f"An image has {most:,} objects of one class, but only {cap:,} detections count, so "
            "recall cannot reach 1. Raise max_detections to score them all."
        )
    group = "in an image" if scene.protocol.federated else "of a class in an image"
    if cut := int(np.count_nonzero(scene.rank >= cap)):
        notes.append(
            f"Left out {counted(cut, 'detection')} beyond the best {cap:,} {group} "
            "(max_detections)."
        )
    return notes


def _area_notes(scene: Scene) -> list[str]:
    if scene.protocol.iou_type != "keypoints":
        return []
    if not (unstated := int(np.isnan(scene.truth.stated_area).sum())):
        return []
    return [f"For {counted(unstated, 'object')} without `area`, OKS takes {BODY_SHARE} of the box."]
