"""Logs the P-R curves: as a picture, and as a metric that MLflow overlays across runs."""

import mlflow_detmetrics as dm

from ...hooks import hookimpl
from ..findings import Findings
from ..result import Result


@hookimpl
def detmetrics_analyze(result: Result) -> Findings:
    curves = result.pr_curves
    level = curves.level()
    overlap = f"{result.protocol.overlap_name}_{100 * curves.iou_thresholds[level]:g}"
    precision = curves.mean_precision(level).tolist()
    return Findings(
        # MLflow sorts sections by name, which puts `pr_curve/` below a chart for every class.
        series={f"pr_curve_{overlap}": precision, f"pr_curve/{overlap}": precision},
        figures={"pr_curves": lambda: dm.plot_pr_curves(result)},
    )
