"""Object-detection metrics for MLflow.

Names load on first use, so that scoring never imports MLflow, matplotlib or torch.
"""

import concurrent.futures.thread  # noqa: F401  It cannot be imported once the main thread has ended.
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "Annotations": "data.annotations",
    "Check": "analysis.gate",
    "ClassInfo": "data.catalog",
    "Comparison": "api.comparison",
    "CrosscheckError": "errors",
    "Decision": "tracking.decision",
    "Evaluator": "api.evaluator",
    "Findings": "api.findings",
    "Gate": "analysis.gate",
    "ImageInfo": "data.catalog",
    "InputError": "errors",
    "OperatingPoint": "analysis.operating_point",
    "Predictions": "data.predictions",
    "Result": "api.result",
    "TrackingError": "errors",
    "Truth": "data.truth",
    "autolog": "integrations.autolog",
    "calibration": "analysis.calibration",
    "compare": "tracking.comparing",
    "crosscheck": "engine.crosscheck",
    "error_breakdown": "analysis.errors",
    "evaluate": "api.evaluate",
    "finish": "tracking.logging",
    "hookimpl": "hooks",
    "load": "tracking.loading",
    "log": "tracking.logging",
    "operating_point": "analysis.operating_point",
    "per_image": "analysis.images",
    "plot_calibration": "report.plots.calibration",
    "plot_comparison": "report.plots.comparison",
    "plot_confusion_matrix": "report.plots.confusion",
    "plot_errors": "report.plots.errors",
    "plot_pr_curves": "report.plots.pr_curves",
    "plot_score_curves": "report.plots.score_curves",
    "plot_worst_images": "api.report",
    "read_predictions": "api.reading",
    "read_truth": "api.reading",
    "register": "tracking.registering",
    "slices": "analysis.slices",
    "threshold_for": "analysis.thresholds",
    "worst_images": "analysis.images",
    "write_report": "api.report",
}
__all__ = [*_HOMES]
# Left out of `import *`, because they need their frameworks.
_HOMES["LightningCallback"] = "integrations.lightning.callback"
_HOMES["TrainerCallback"] = "integrations.transformers.callback"

if TYPE_CHECKING:
    from .analysis.calibration import calibration as calibration
    from .analysis.errors import error_breakdown as error_breakdown
    from .analysis.gate import Check as Check
    from .analysis.gate import Gate as Gate
    from .analysis.images import per_image as per_image
    from .analysis.images import worst_images as worst_images
    from .analysis.operating_point import OperatingPoint as OperatingPoint
    from .analysis.operating_point import operating_point as operating_point
    from .analysis.slices import slices as slices
    from .analysis.thresholds import threshold_for as threshold_for
    from .api.comparison import Comparison as Comparison
    from .api.evaluate import evaluate as evaluate
    from .api.evaluator import Evaluator as Evaluator
    from .api.findings import Findings as Findings
    from .api.reading import read_predictions as read_predictions
    from .api.reading import read_truth as read_truth
    from .api.report import plot_worst_images as plot_worst_images
    from .api.report import write_report as write_report
    from .api.result import Result as Result
    from .data.annotations import Annotations as Annotations
    from .data.catalog import ClassInfo as ClassInfo
    from .data.catalog import ImageInfo as ImageInfo
    from .data.predictions import Predictions as Predictions
    from .data.truth import Truth as Truth
    from .engine.crosscheck import crosscheck as crosscheck
    from .errors import CrosscheckError as CrosscheckError
    from .errors import InputError as InputError
    from .errors import TrackingError as TrackingError
    from .hooks import hookimpl as hookimpl
    from .integrations.autolog import autolog as autolog
    from .integrations.lightning.callback import LightningCallback as LightningCallback
    from .integrations.transformers.callback import TrainerCallback as TrainerCallback
    from .report.plots.calibration import plot_calibration as plot_calibration
    from .report.plots.comparison import plot_comparison as plot_comparison
    from .report.plots.confusion import plot_confusion_matrix as plot_confusion_matrix
    from .report.plots.errors import plot_errors as plot_errors
    from .report.plots.pr_curves import plot_pr_curves as plot_pr_curves
    from .report.plots.score_curves import plot_score_curves as plot_score_curves
    from .tracking.comparing import compare as compare
    from .tracking.decision import Decision as Decision
    from .tracking.loading import load as load
    from .tracking.logging import finish as finish
    from .tracking.logging import log as log
    from .tracking.registering import register as register


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
