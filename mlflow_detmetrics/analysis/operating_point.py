"""The detector at one score threshold: its confusion matrix, precision, recall and F-score."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arguments import checks_arguments
from ..arrays import Array, FloatArray, IntArray, defined, ratio
from ..data import Classes, Predictions
from ..data.file_names import composed
from ..display import cell
from ..display.frames import frame_by_key, table_html
from ..engine.options import checked_iou
from ..errors import InputError, hint, quote
from ..scoring.result import Result
from .outcomes import Cells, Outcomes
from .sweep import ScoreCurve, ScoreSweep, rates

if TYPE_CHECKING:
    from pandas import DataFrame

ScoreThreshold = float | Mapping[str, float] | None


@dataclass(frozen=True, kw_only=True, eq=False)
class OperatingPoint:
    """Counts and rates at one IoU and one score threshold. A rate of 0 / 0 is None.

    Attributes:
        score_threshold: Detections at or above it are kept. None if there are no detections.
        class_thresholds: By name, the classes that were given a threshold of their own instead.
        precision, recall, f_score: Pooled over the classes.
        accuracy: The diagonal's share of the confusion matrix.
        per_class: For each class name: `TP`, `FP`, `FN`, `TN`, `precision`, `recall`, `f_score`
            and `accuracy`, one class against the rest.
        curve: The pooled rates at a sample of other thresholds.
    """

    iou: float
    beta: float
    score_threshold: float | None
    class_thresholds: dict[str, float]
    precision: float | None
    recall: float | None
    f_score: float | None
    accuracy: float | None
    per_class: dict[str, dict[str, Any]]
    cells: Cells
    predictions: Predictions
    curve: ScoreCurve
    sweep: ScoreSweep
    outcomes: Outcomes

    @cached_property
    def confusion_matrix(self) -> IntArray:
        """`(K + 1, K + 1)`. Rows are the truth, columns what was predicted."""
        return self.cells.matrix()

    @property
    def classes(self) -> Classes:
        return self.predictions.classes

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

    @property
    def kept(self) -> str:
        """Which detections count, in words."""
        if self.class_thresholds:
            return "A score threshold for each class"
        return (
            "No detections" if self.score_threshold is None else f"Score ≥ {self.short_threshold}"
        )

    def to_frame(self) -> "DataFrame":
        """`per_class`, with each class's `score_threshold`."""
        rows = {
            name: {"score_threshold": self.class_thresholds.get(name, self.score_threshold), **row}
            for name, row in self.per_class.items()
        }
        return frame_by_key("class", rows)

    def _repr_html_(self) -> str:
        pooled = f"precision {cell(self.precision)}, recall {cell(self.recall)}"
        return table_html(self, f"{self.kept}: {pooled}, F{self.beta:g} {cell(self.f_score)}")

    def __repr__(self) -> str:
        shown = "iou", "score_threshold", "precision", "recall", "f_score", "accuracy"
        return f"OperatingPoint({', '.join(f'{name}={getattr(self, name)}' for name in shown)})"


@checks_arguments
def operating_point(
    result: Result, *, score_threshold: ScoreThreshold = None, iou: float = 0.5, beta: float = 1.0
) -> OperatingPoint:
    """Read a `result` at one score threshold, or at one for each class.

    Args:
        score_threshold: Detections at or above it are kept. By default, the threshold with the
            best pooled F-score on this very data. A dict gives classes, by name, their own; the
            others keep the default.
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
    by_class = {}
    if isinstance(score_threshold, Mapping):
        by_class, score_threshold = _checked_by_class(score_threshold, result.truth.classes), None
    check_score_threshold(score_threshold)
    if not (isinstance(beta, Real) and 0 < beta < 1e100):
        raise InputError(f"beta is {quote(beta)}. Give a positive number, such as 1 for F1.")
    scene = result.scene
    assignment = scene.assign(iou)
    sweep = ScoreSweep.of(scene, assignment)
    threshold = sweep.best_threshold(beta) if score_threshold is None else float(score_threshold)
    lowest = _lowest_scores(result, np.inf if threshold is None else threshold, by_class)
    outcomes = Outcomes.of(scene, assignment, result.predictions.scores >= lowest, iou)
    cells = outcomes.cells(len(scene.truth.classes))

    hits, total = cells.sums(cells.row, cells.row == cells.column)[:-1], cells.counts.sum()
    kept, objects = cells.sums(cells.column)[:-1], cells.sums(cells.row)[:-1]
    precision, recall, f_score = map(defined, rates(hits.sum(), kept.sum(), objects.sum(), beta))
    return OperatingPoint(
        iou=iou,
        beta=beta,
        score_threshold=threshold,
        class_thresholds=by_class,
        precision=precision,
        recall=recall,
        f_score=f_score,
        accuracy=defined(ratio(hits.sum(), total)),
        per_class=_per_class(scene.truth.classes, hits, kept, objects, total, beta),
        cells=cells,
        predictions=result.predictions,
        outcomes=outcomes,
        sweep=sweep,
        curve=sweep.at(sweep.sample(), beta),
    )


def point_at_lowest_iou(result: Result, score_threshold: ScoreThreshold) -> OperatingPoint:
    """The operating point that is logged, reported and gated."""
    iou = result.protocol.iou_thresholds[0]
    return operating_point(result, score_threshold=score_threshold, iou=iou)


def check_score_threshold(value: Any) -> None:
    if value is not None and not (isinstance(value, Real) and isfinite(value)):
        raise InputError(f"score_threshold is {quote(value)}. Give a finite number, or None.")


def _checked_by_class(thresholds: Mapping[str, float], classes: Classes) -> dict[str, float]:
    by_class = {composed(str(name)): value for name, value in thresholds.items()}
    for name, value in by_class.items():
        if name not in classes.labels:
            cure = hint(name, classes.labels)
            raise InputError(f"score_threshold names {quote(name)}, which is no class. {cure}")
        if not (isinstance(value, Real) and isfinite(value)):
            raise InputError(f"score_threshold[{quote(name)}] is {quote(value)}. Give a number.")
    return {name: float(value) for name, value in by_class.items()}


def _lowest_scores(
    result: Result, threshold: float, by_class: Mapping[str, float]
) -> FloatArray | float:
    """The threshold that each detection has to reach."""
    if not by_class:
        return threshold
    thresholds = [by_class.get(name, threshold) for name in result.truth.classes.labels]
    return np.take(thresholds, result.predictions.label)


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
