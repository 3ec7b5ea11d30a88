"""Logs the kinds of error of a run's final evaluation: their counts, and what each costs."""

import mlflow_detmetrics as dm

from ...analysis.review import Review
from ...hooks import hookimpl
from ..findings import Findings


@hookimpl
def detmetrics_analyze(review: Review, final: bool) -> Findings | None:
    if not final:
        return None
    scalars: dict[str, float | None] = {}
    for kind, error in review.errors.items():
        scalars |= {f"errors/{kind}/count": error.count, f"errors/{kind}/gain": error.gain}
    return Findings(scalars=scalars, figures={"errors": lambda: dm.plot_errors(review.errors)})
