"""Logs the summary and the per-class values."""

from typing import Any

from ...analysis.operating_point import OperatingPoint
from ...hooks import hookimpl
from ..findings import Findings
from ..result import Result

# Beyond this, a point per class and epoch bloats the store, so only the last epoch gets them.
MOST_CLASSES_PER_STEP = 200


@hookimpl
def detmetrics_analyze(result: Result, point: OperatingPoint, final: bool) -> Findings:
    scalars: dict[Any, float | None] = dict(result.summary)
    scored = {name: row for name, row in result.per_class.items() if row["objects"]}
    if final or len(scored) <= MOST_CLASSES_PER_STEP:
        for key in ("AP", "AP_50"):
            scalars |= {(key, name): row[key] for name, row in scored.items()}
    per_class = [
        {"class": name, "id": key, **row, **point.per_class[name]}
        for key, (name, row) in zip(result.truth.classes.ids, result.per_class.items(), strict=True)
    ]
    summary = [{"metric": key, "value": value} for key, value in result.summary.items()]
    return Findings(scalars=scalars, tables={"summary": summary, "per_class": per_class})
