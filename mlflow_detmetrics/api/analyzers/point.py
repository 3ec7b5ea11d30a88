"""Logs the operating point: its rates, the confusion matrix, and the choice of threshold."""

from functools import partial
from typing import Any

from ...analysis.operating_point import OperatingPoint
from ...hooks import hookimpl
from ..findings import Findings


@hookimpl
def detmetrics_analyze(point: OperatingPoint, final: bool) -> Findings:
    def draw_matrix(*, normalize: bool = False) -> Any:
        from ...report.plots.confusion import plot_confusion_matrix

        return plot_confusion_matrix(point, normalize=normalize)

    def draw_scores() -> Any:
        from ...report.plots.score_curves import plot_score_curves

        return plot_score_curves(point)

    scalars = {
        "precision": point.precision,
        "recall": point.recall,
        "f1": point.f_score,
        "accuracy": point.accuracy,
        "score_threshold": point.score_threshold,
    }
    figures = {"confusion_matrix": draw_matrix, "score_curves": draw_scores}
    if not final:
        return Findings(scalars=scalars, figures=figures)
    figures["confusion_matrix_normalized"] = partial(draw_matrix, normalize=True)
    return Findings(scalars=scalars, figures=figures, tables={"confusion_matrix": _cells(point)})


def _cells(point: OperatingPoint) -> list[dict[str, Any]]:
    """The matrix's cells that are not 0."""
    labels, matrix = point.labels, point.confusion_matrix
    return [
        {"truth": labels[row], "predicted": labels[column], "count": int(matrix[row, column])}
        for row, column in zip(*matrix.nonzero(), strict=True)
    ]
