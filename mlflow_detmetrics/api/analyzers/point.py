"""Logs the operating point: its rates, the confusion matrix, and the choice of threshold."""

from typing import Any

import mlflow_detmetrics as dm

from ...analysis.operating_point import OperatingPoint
from ...hooks import hookimpl
from ..findings import Findings


@hookimpl
def detmetrics_analyze(point: OperatingPoint, final: bool) -> Findings:
    scalars = {
        "precision": point.precision,
        "recall": point.recall,
        "f1": point.f_score,
        "accuracy": point.accuracy,
        "score_threshold": point.score_threshold,
    }
    figures = {
        "confusion_matrix": lambda: dm.plot_confusion_matrix(point),
        "score_curves": lambda: dm.plot_score_curves(point),
    }
    if not final:
        return Findings(scalars=scalars, figures=figures)
    figures["confusion_matrix_normalized"] = lambda: dm.plot_confusion_matrix(point, normalize=True)
    return Findings(scalars=scalars, figures=figures, tables={"confusion_matrix": _cells(point)})


def _cells(point: OperatingPoint) -> list[dict[str, Any]]:
    """The matrix's cells that are not 0."""
    labels, matrix = point.labels, point.confusion_matrix
    return [
        {"truth": labels[row], "predicted": labels[column], "count": int(matrix[row, column])}
        | point.conditions
        for row, column in zip(*matrix.nonzero(), strict=True)
    ]
