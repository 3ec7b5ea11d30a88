"""Logs a run's last evaluation image by image, and draws the worst ones."""

from typing import Any

from ...analysis.images import per_image
from ...analysis.review import Review
from ...data.file_names import base_name
from ...hooks import hookimpl
from ..findings import Findings


@hookimpl
def detmetrics_analyze(review: Review, final: bool) -> Findings | None:
    def draw() -> Any:
        from ...report.plots.worst_images import draw_worst_images

        return draw_worst_images(review)

    if not final:
        return None
    rows = per_image(review.result, review.point)
    rows = [row | {"file_name": base_name(row["file_name"])} for row in rows]
    return Findings(tables={"per_image": rows}, figures={"worst_images": draw})
