"""Logs the P-R curves: as a picture, and as a metric that MLflow overlays across runs."""

import mlflow_detmetrics as dm

from ...hooks import hookimpl
from ..findings import Findings
from ..result import Result


@hookimpl
def detmetrics_analyze(result: Result) -> Findings:
    curves = result.pr_curves
    level = curves.level()
    name = f"pr_curve/{result.protocol.overlap_name}_{100 * curves.iou_thresholds[level]:g}"
    return Findings(
        series={name: curves.mean_precision(level).tolist()},
        figures={"pr_curves": lambda: dm.plot_pr_curves(result)},
    )
