"""Logs the calibration of a run's last evaluation, where scores are probabilities."""

from typing import Any

from ...analysis.review import Review
from ...hooks import hookimpl
from ..findings import Findings


@hookimpl
def detmetrics_analyze(review: Review, final: bool) -> Findings | None:
    if not final or (bins := review.calibration) is None:
        return None

    def draw() -> Any:
        from ...report.plots.calibration import plot_calibration

        return plot_calibration(bins)

    return Findings(scalars={"calibration_error": bins.error}, figures={"calibration": draw})
