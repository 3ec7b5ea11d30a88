"""Logs the calibration of a run's final evaluation, where scores are probabilities."""

import mlflow_detmetrics as dm

from ...analysis.review import Review
from ...hooks import hookimpl
from ..findings import Findings


@hookimpl
def detmetrics_analyze(review: Review, final: bool) -> Findings | None:
    if not final or (bins := review.calibration) is None:
        return None
    return Findings(
        scalars={"calibration_error": bins.error},
        figures={"calibration": lambda: dm.plot_calibration(bins)},
    )
