"""Logs the summary and the per-class values."""

from typing import Any

from ...analysis.operating_point import OperatingPoint
from ...hooks import hookimpl
from ...report.tables import summary_table
from ..findings import Findings
from ..result import Result

# Beyond this, a point per class and epoch bloats the store, so only the final one gets them.
MOST_CLASSES_PER_STEP = 200


@hookimpl
def detmetrics_analyze(result: Result, point: OperatingPoint, final: bool) -> Findings:
    scalars: dict[Any, float | None] = dict(result.summary)
    scored = {name: row for name, row in result.per_class.items() if row["objects"]}
    if final or len(scored) <= MOST_CLASSES_PER_STEP:
        for key in ("AP", "AP_50"):
            scalars |= {(key, name): row[key] for name, row in scored.items()}
    per_class = [
        {"class": name, "id": key, **_sortable(row | point.per_class[name]), **point.conditions}
        for key, (name, row) in zip(result.truth.classes.ids, result.per_class.items(), strict=True)
    ]
    tables = {"summary": _summary(result), "per_class": per_class}
    return Findings(scalars=scalars, tables=tables)


def _sortable(row: dict[str, Any]) -> dict[str, Any]:
    """MLflow's UI puts the number 0.055 above 0.9, but sorts text of one width rightly."""
    return {key: f"{cell:.4f}" if isinstance(cell, float) else cell for key, cell in row.items()}


def _summary(result: Result) -> list[dict[str, Any]]:
    """These numbers take in every detection, so they have no score threshold."""
    return [
        {"metric": key, "value": result.summary[key], "score_threshold": None}
        | {"iou": overlaps, "size": size, "max_detections": cap}
        for key, _, overlaps, size, cap in summary_table(result).rows
    ]
