"""Reads predictions from a pandas or polars frame with the columns of COCO's results."""

from typing import Any

from ...data import Annotations
from ...errors import InputError, examples
from ...hooks import built_in
from ..request import ReadRequest
from . import coco
from .coco_schema import Detection


@built_in
def detmetrics_read(source: Any, request: ReadRequest) -> Annotations | None:
    if type(source).__name__ != "DataFrame" or not request.is_for("coco", recognised=True):
        return None
    if request.truth is None:
        raise InputError(
            "The truth is a frame. Only predictions are read from one, and come second."
        )
    is_clear = len({*source.columns}) == len(source.columns)
    if len(source) and not (is_clear and {"image_id", "score"} <= {*source.columns}):
        raise InputError(
            f"The predictions are a frame with the columns {examples(source.columns, 12)}. Give "
            "those of COCO's results, each once: image_id, category_id, bbox and score."
        )
    names = [name for name in Detection.__struct_fields__ if name in source.columns]
    rows = zip(*(_cells(source[name]) for name in names), strict=True)
    return coco.detmetrics_read([dict(zip(names, row, strict=True)) for row in rows], request)


def _cells(column: Any) -> list[Any]:
    """Plain values, with None in an empty cell."""
    if hasattr(column, "isna") and column.isna().any():
        column = column.astype(object).where(column.notna(), None)
    return [cell.tolist() if hasattr(cell, "tolist") else cell for cell in column.to_list()]
