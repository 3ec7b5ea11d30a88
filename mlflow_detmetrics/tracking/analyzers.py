"""What is logged for an evaluation. Each function is a plugin on `detmetrics_analyze`.

Plots and pages are imported only when they are drawn, which is not on the training thread.
"""

from typing import Any

import numpy as np

import mlflow_detmetrics as dm

from ..analysis.froc import FIGURES
from ..analysis.images import per_image
from ..analysis.operating_point import OperatingPoint
from ..data.file_names import base_name
from ..hooks import hookimpl
from ..report.review import Review
from ..scoring.result import Result
from ..scoring.tables import summary_table
from .findings import Findings

# Beyond this, a point per class and epoch bloats the store, so only the final one gets them.
MOST_CLASSES_PER_STEP = 200

analyzer = hookimpl(specname="detmetrics_analyze", trylast=True)


@analyzer
def scores(result: Result, point: OperatingPoint, final: bool) -> Findings:
    scalars: dict[Any, float | None] = {**result.summary, "latency_ms": result.latency_ms}
    scored = {name: row for name, row in result.per_class.items() if row["objects"]}
    if final or len(scored) <= MOST_CLASSES_PER_STEP:
        for key in ("AP", "AP_50"):
            scalars |= {(key, name): row[key] for name, row in scored.items()}
    per_class = [
        {"class": name, "id": key, **_sortable(row | point.per_class[name]), **point.conditions}
        for key, (name, row) in zip(result.truth.classes.ids, result.per_class.items(), strict=True)
    ]
    summary = [  # These numbers take in every detection, so they have no score threshold.
        {"metric": key, "value": result.summary[key], "score_threshold": None}
        | {"iou": overlaps, "size": size, "max_detections": cap}
        for key, _, overlaps, size, cap in summary_table(result).rows
    ]
    return Findings(scalars=scalars, tables={"summary": summary, "per_class": per_class})


@analyzer
def pr_curves(result: Result) -> Findings:
    """As a picture, and as a metric that MLflow overlays across runs."""
    curves = result.pr_curves
    level = curves.level()
    overlap = f"{result.protocol.shape.overlap_name}_{100 * curves.iou_thresholds[level]:g}"
    precision = curves.mean_precision(level).tolist()
    return Findings(
        # MLflow sorts sections by name, which puts `pr_curve/` below a chart for every class.
        series={f"pr_curve_{overlap}": precision, f"pr_curve/{overlap}": precision},
        figures={"pr_curves": lambda: dm.plot_pr_curves(result)},
    )


@analyzer
def rates_and_confusions(point: OperatingPoint, final: bool) -> Findings:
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
    labels = point.labels
    cells = [
        {"truth": labels[row], "predicted": labels[column], "count": count} | point.conditions
        for row, column, count in np.column_stack(point.cells[1:]).tolist()
    ]
    return Findings(scalars=scalars, figures=figures, tables={"confusion_matrix": cells})


@analyzer
def error_costs(review: Review, final: bool) -> Findings | None:
    if not final:
        return None
    scalars: dict[str, float | None] = {}
    for kind, error in review.errors.items():
        scalars |= {f"errors/{kind}/count": error.count, f"errors/{kind}/gain": error.gain}
    return Findings(scalars=scalars, figures={"errors": lambda: dm.plot_errors(review.errors)})


@analyzer
def calibration_error(review: Review, final: bool) -> Findings | None:
    if not final or (bins := review.calibration) is None:
        return None
    figures = {"calibration": lambda: dm.plot_calibration(bins)}
    return Findings(scalars={"calibration_error": bins.error}, figures=figures)


@analyzer
def false_alarms_per_image(review: Review, final: bool) -> Findings | None:
    if not final:
        return None
    scalars: dict[str, float | None] = {name: getattr(review.froc, name) for name in FIGURES}
    return Findings(scalars=scalars, figures={"froc": lambda: dm.plot_froc(review.froc)})


@analyzer
def single_images(review: Review, final: bool) -> Findings | None:
    def draw() -> Any:
        from ..report.plots.images import draw_worst_images

        return draw_worst_images(review)

    if not final or not review.shows_images:
        return None
    result, point = review.result, review.point
    rows = [
        row | {"image_id": image.id, "file_name": base_name(image.name)} | point.conditions
        for row, image in zip(per_image(result, point), result.truth.images.public, strict=True)
    ]
    tables = {"per_image": rows} if review.names_images else {}
    return Findings(tables=tables, figures={"worst_images": draw})


@analyzer
def same_photos(review: Review) -> Findings | None:
    def draw() -> Any:
        from ..report.plots.images import draw_regulars

        return draw_regulars(review)

    return Findings(figures={"photos": draw}) if review.album.is_wanted else None


@analyzer
def report(review: Review, final: bool) -> Findings | None:
    def write() -> str:
        from ..report.page.document import report_page

        return report_page(review)

    return Findings(pages={"report": write}) if final else None


def _sortable(row: dict[str, Any]) -> dict[str, Any]:
    """MLflow's UI puts the number 0.055 above 0.9, but sorts text of one width rightly."""
    return {key: f"{cell:.4f}" if isinstance(cell, float) else cell for key, cell in row.items()}
