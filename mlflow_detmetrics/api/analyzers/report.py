"""Logs the report on a run's final evaluation."""

from functools import partial

from ...analysis.review import Review
from ...hooks import hookimpl
from ..findings import Findings
from ..report import report_page


@hookimpl
def detmetrics_analyze(review: Review, final: bool) -> Findings | None:
    return Findings(pages={"report": partial(report_page, review)}) if final else None
