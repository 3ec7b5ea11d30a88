"""Reads predictions from an `(N, 7)` array or tensor, with the columns that pycocotools takes."""

from typing import Any

import numpy as np

from ...arrays import Array
from ...arrays.tensors import exact_up_to, to_numpy
from ...arrays.threads import as_columns
from ...data import Annotations
from ...errors import InputError
from ...hooks import built_in
from ..batches.padding import blank
from ..request import ReadRequest

_COLUMNS = "image_id, x, y, width, height, score, category_id"


@built_in
def detmetrics_read(source: Any, request: ReadRequest) -> Annotations | None:
    parts = source if isinstance(source, list | tuple) and source else [source]
    if not all(isinstance(part, np.ndarray) or hasattr(part, "detach") for part in parts):
        return None
    if request.truth is None:
        raise InputError("The truth is an array, as predictions are. The truth comes first.")
    batches = [_checked(to_numpy(part)) for part in parts]
    # Each column is read on its own, which in the user's rows would pass over all the others.
    rows = as_columns(batches[0] if len(batches) == 1 else np.concatenate(batches)).T
    scores = rows[:, 5]
    if scores.min(initial=1) <= 0:
        kept = (scores > 0) | ~blank(rows[:, 1:5])  # A model of fixed output size pads it.
        rows, scores = rows[kept], scores[kept]
    annotations = Annotations(
        origin="the predictions array",
        image_ids=rows[:, 0],
        boxes=rows[:, 1:5],
        scores=scores,
        class_ids=rows[:, 6],
        box_format=request.box_format or "xywh",
    )
    if batches[0].dtype.kind == "f" and batches[0].dtype != np.float64:
        _refuse_rounded_ids(annotations, parts[0])
    return annotations


def _checked(rows: Array) -> Array:
    rows = rows.reshape(0, 7) if rows.size == 0 else rows
    if rows.ndim != 2 or rows.shape[1] != 7 or rows.dtype.kind not in "iuf":
        rotated = " Rotated boxes cannot be scored." if rows.shape[1:] == (8,) else ""
        raise InputError(
            f"The predictions are an array of shape {rows.shape} and type {rows.dtype}. "
            f"Give numbers of shape (N, 7): {_COLUMNS}.{rotated}"
        )
    return rows


def _refuse_rounded_ids(annotations: Annotations, source: Any) -> None:
    """A large id rounds to its neighbour in a float, which would score the wrong image or class."""
    limit = exact_up_to(source)
    for ids in map(np.asarray, (annotations.image_ids, annotations.class_ids)):
        if ids.max(initial=0) >= limit:
            raise annotations.refuse(
                int(ids.argmax()),
                f"{source.dtype} rounds ids from {limit:,} on. Build the array as float64.",
            )
