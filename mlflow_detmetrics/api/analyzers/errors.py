"""Logs the kinds of error of a run's last evaluation: their counts, and what each costs."""

from typing import Any

from ...analysis.review import Review
from ...hooks import hookimpl
from ..findings import Findings


@hookimpl
def detmetrics_analyze(review: Review, final: bool) -> Findings | None:
    def draw() -> Any:
        from ...report.plots.errors import plot_errors

        return plot_errors(review.errors)

    if not final:
        return None
    scalars: dict[str, float | None] = {}
    for kind, error in review.errors.items():
        scalars |= {f"errors/{kind}/count": error.count, f"errors/{kind}/gain": error.gain}
    return Findings(scalars=scalars, figures={"errors": draw})
