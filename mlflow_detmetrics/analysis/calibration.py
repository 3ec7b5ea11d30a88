"""Whether scores can be read as probabilities."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arguments import check_number, checks_arguments
from ..arrays import Array, FloatArray, IntArray, defined, ratio
from ..display import cell
from ..display.frames import frame_of, table_html
from ..engine.options import checked_iou
from ..errors import InputError
from ..scoring.result import Result

if TYPE_CHECKING:
    from pandas import DataFrame


class Calibration(NamedTuple):
    """Detections in bins of equal width in score. An empty bin has NaN.

    Attributes:
        error: The expected calibration error: the gap between precision and mean score, averaged
            over the detections. None without any.
        per_class: That error for each class with detections.
        edges: `(bins + 1,)`.
        detections, mean_score, precision: `(bins,)`.
    """

    iou: float
    error: float | None
    per_class: dict[str, float]
    edges: FloatArray
    detections: IntArray
    mean_score: FloatArray
    precision: FloatArray

    def to_frame(self) -> "DataFrame":
        """A row for each bin, whose scores run from `low` to `high`."""
        columns = {name: getattr(self, name) for name in ("detections", "mean_score", "precision")}
        return frame_of({"low": self.edges[:-1], "high": self.edges[1:], **columns})

    def _repr_html_(self) -> str:
        return table_html(self, f"Expected calibration error {cell(self.error)}")


def has_probabilities(result: Result) -> bool:
    scores = result.predictions.scores
    return bool(scores.min(initial=0) >= 0 and scores.max(initial=0) <= 1)


@checks_arguments
def calibration(result: Result, *, iou: float = 0.5, bins: int = 10) -> Calibration:
    """Compare the scores of a `result` with how often detections of that score are right.

    Args:
        iou: The overlap that makes a detection right.
        bins: How many ranges of equal width to divide the scores into.

    Returns:
        The expected calibration `error`, that error `per_class`, and for each bin its number of
        `detections`, their `mean_score` and their `precision`.

    Raises:
        InputError: Some scores are outside 0 to 1.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> result = dm.evaluate(*dm.simulate())
        >>> dm.calibration(result, bins=5).precision.shape
        (5,)
    """
    check_number("bins", bins, 1, 1000)
    predictions = result.predictions
    if not has_probabilities(result):
        raise InputError(
            f"Scores run from {predictions.scores.min():g} to {predictions.scores.max():g}, so "
            "they are not probabilities. Apply the model's sigmoid or softmax first."
        )
    assignment = result.scene.assign(checked_iou(iou))
    rows = np.append(assignment.hits.detection, np.flatnonzero(assignment.false_positives))
    scores, edges = predictions.scores[rows], np.arange(bins + 1) / bins
    cell = predictions.label[rows] * bins + np.searchsorted(edges[1:-1], scores, side="right")

    def by_class_and_bin(cells: IntArray, weights: FloatArray | None = None) -> Array:
        return np.bincount(cells, weights, len(predictions.classes) * bins).reshape(-1, bins)

    counts, promised = by_class_and_bin(cell), by_class_and_bin(cell, scores)
    right = by_class_and_bin(cell[: len(assignment.hits.iou)])
    class_errors = ratio(np.abs(right - promised).sum(axis=1), counts.sum(axis=1)).tolist()
    named = zip(predictions.classes.labels, class_errors, strict=True)
    return Calibration(
        iou=iou,
        error=defined(ratio(np.abs((right - promised).sum(axis=0)).sum(), counts.sum())),
        per_class={name: error for name, error in named if defined(error) is not None},
        edges=edges,
        detections=counts.sum(axis=0).astype(np.int64),
        mean_score=ratio(promised.sum(axis=0), counts.sum(axis=0)),
        precision=ratio(right.sum(axis=0), counts.sum(axis=0)),
    )
