"""The detector at one score threshold: its confusion matrix, precision, recall and F-score."""

from dataclasses import dataclass
from math import isfinite
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..arguments import checks_arguments
from ..arrays import Array, BoolArray, IntArray, defined, ratio
from ..data import Classes
from ..engine.options import checked_iou
from ..engine.scene import Assignment, Scene
from ..errors import InputError, quote
from ..scoring.result import Result
from .sweep import ScoreCurve, ScoreSweep, rates


class Outcomes(NamedTuple):
    """What became of the detections that are `kept`, and `(G,)` which objects they `missed`."""

    kept: Assignment
    missed: BoolArray


@dataclass(frozen=True, kw_only=True, eq=False)
class OperatingPoint:
    """Counts and rates at one IoU and one score threshold. A rate of 0 / 0 is None.

    Attributes:
        score_threshold: Detections at or above it are kept. None if there are no detections.
        precision, recall, f_score: Pooled over the classes.
        accuracy: The diagonal's share of the confusion matrix.
        per_class: For each class name: `TP`, `FP`, `FN`, `TN`, `precision`, `recall`, `f_score`
            and `accuracy`, one class against the rest.
        confusion_matrix: `(K + 1, K + 1)`. Rows are the truth, columns what was predicted.
        curve: The pooled rates at a sample of other thresholds.
    """

    iou: float
    beta: float
    score_threshold: float | None
    precision: float | None
    recall: float | None
    f_score: float | None
    accuracy: float | None
    per_class: dict[str, dict[str, Any]]
    confusion_matrix: IntArray
    classes: Classes
    curve: ScoreCurve
    sweep: ScoreSweep
    outcomes: Outcomes

    @property
    def labels(self) -> list[str]:
        """The names of the matrix's rows and columns."""
        return [*self.classes.labels, "background"]

    @property
    def short_threshold(self) -> float | None:
        """The threshold to show. Unlike a rounded one, it keeps the very same detections."""
        return None if self.score_threshold is None else self.sweep.shortened(self.score_threshold)

    @property
    def conditions(self) -> dict[str, float | None]:
        """The two columns that say where a table's counts were taken."""
        return {"score_threshold": self.score_threshold, "iou": self.iou}

    def __repr__(self) -> str:
        shown = "iou", "score_threshold", "precision", "recall", "f_score", "accuracy"
        return f"OperatingPoint({', '.join(f'{name}={getattr(self, name)}' for name in shown)})"


@checks_arguments
def operating_point(
    result: Result, *, score_threshold: float | None = None, iou: float = 0.5, beta: float = 1.0
) -> OperatingPoint:
    """Read a `result` at one score threshold.

    Args:
        score_threshold: Detections at or above it are kept. By default, the threshold with the
            best pooled F-score on this very data.
        iou: The overlap that makes a match.
        beta: How many times as much recall weighs as precision in the F-score.

    Returns:
        An `OperatingPoint`: precision, recall, F-score, accuracy and the confusion matrix.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> result = dm.evaluate(*dm.simulate())
        >>> point = dm.operating_point(result, score_threshold=0.5)
        >>> point.precision > point.recall, point.confusion_matrix.shape
        (True, (7, 7))
    """
    iou = checked_iou(iou)
    check_score_threshold(score_threshold)
    if not (isinstance(beta, Real) and 0 < beta < 1e100):
        raise InputError(f"beta is {quote(beta)}. Give a positive number, such as 1 for F1.")
    scene = result.scene
    assignment = scene.assign(iou)
    sweep = ScoreSweep.of(scene, assignment)
    threshold = sweep.best_threshold(beta) if score_threshold is None else float(score_threshold)
    outcomes = _outcomes(scene, assignment, np.inf if threshold is None else threshold)
    matrix = _confusion_matrix(scene, outcomes, iou)

    hits, kept, objects = matrix.diagonal()[:-1], matrix.sum(axis=0)[:-1], matrix.sum(axis=1)[:-1]
    precision, recall, f_score = map(defined, rates(hits.sum(), kept.sum(), objects.sum(), beta))
    return OperatingPoint(
        iou=iou,
        beta=beta,
        score_threshold=threshold,
        precision=precision,
        recall=recall,
        f_score=f_score,
        accuracy=defined(ratio(hits.sum(), matrix.sum())),
        per_class=_per_class(scene.truth.classes, hits, kept, objects, matrix.sum(), beta),
        confusion_matrix=matrix,
        classes=scene.truth.classes,
        outcomes=outcomes,
        sweep=sweep,
        curve=sweep.at(sweep.sample(), beta),
    )


def point_at_lowest_iou(result: Result, score_threshold: float | None) -> OperatingPoint:
    """The operating point that is logged, reported and gated."""
    iou = result.protocol.iou_thresholds[0]
    return operating_point(result, score_threshold=score_threshold, iou=iou)


def check_score_threshold(value: Any) -> None:
    if value is not None and not (isinstance(value, Real) and isfinite(value)):
        raise InputError(f"score_threshold is {quote(value)}. Give a finite number, or None.")


def _outcomes(scene: Scene, assignment: Assignment, score_threshold: float) -> Outcomes:
    kept = scene.predictions.scores >= score_threshold
    hits = assignment.hits.where(kept.take(assignment.hits.detection))
    return Outcomes(Assignment(hits, assignment.false_positives & kept), scene.unfound(hits))


def _confusion_matrix(scene: Scene, outcomes: Outcomes, iou: float) -> IntArray:
    """The protocol's own hits, then leftovers matched across classes, then the background."""
    truth, predictions = scene.truth, scene.predictions
    stray, missed = outcomes.kept.false_positives.copy(), outcomes.missed.copy()
    pairs = scene.pairs_of_any_class(stray, missed, iou)
    pairs = pairs.where(predictions.label[pairs.detection] != truth.label[pairs.object])
    mixed_up, _ = scene.match_once(pairs, iou, missed)
    stray[mixed_up.detection] = missed[mixed_up.object] = False

    background = len(truth.classes)
    matrix = np.zeros((background + 1, background + 1), np.int64)
    for matched in (outcomes.kept.hits, mixed_up):
        np.add.at(matrix, (truth.label[matched.object], predictions.label[matched.detection]), 1)
    matrix[background, :-1] = np.bincount(predictions.label[stray], minlength=background)
    matrix[:-1, background] = np.bincount(truth.label[missed], minlength=background)
    return matrix


def _per_class(
    classes: Classes, hits: IntArray, kept: IntArray, objects: IntArray, total: Array, beta: float
) -> dict[str, dict[str, Any]]:
    true_negatives = total - kept - objects + hits
    counts = {"TP": hits, "FP": kept - hits, "FN": objects - hits, "TN": true_negatives}
    ratios = *rates(hits, kept, objects, beta), ratio(hits + true_negatives, total)
    columns = {name: column.tolist() for name, column in counts.items()}
    for name, column in zip(("precision", "recall", "f_score", "accuracy"), ratios, strict=True):
        columns[name] = list(map(defined, column.tolist()))
    return classes.rows(columns)
