"""Logs a run's final evaluation image by image, and draws the worst ones."""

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

    if not final or not review.has_exhibits:
        return None
    tables = {"per_image": _rows(review)} if review.names_images else {}
    return Findings(tables=tables, figures={"worst_images": draw})


def _rows(review: Review) -> list[dict[str, Any]]:
    pairs = zip(
        per_image(review.result, review.point), review.result.truth.images.public, strict=True
    )
    conditions = review.point.conditions
    return [
        row | {"image_id": image.id, "file_name": base_name(image.name)} | conditions
        for row, image in pairs
    ]
