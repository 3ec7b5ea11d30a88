"""Reads predictions from an `(N, 7)` array: image id, x, y, width, height, score, class id."""

from typing import Any

import numpy as np

from ..data.annotations import Annotations
from ..errors import InputError
from ..hooks import hookimpl
from .request import ReadRequest

_COLUMNS = "image_id, x, y, width, height, score, category_id"


@hookimpl
def detmetrics_read(source: Any, request: ReadRequest) -> Annotations | None:
    if not isinstance(source, np.ndarray):
        return None
    if request.truth is None:
        raise InputError("The truth is an array, as predictions are. The truth comes first.")
    rows = source.reshape(0, 7) if source.size == 0 else source
    if rows.ndim != 2 or rows.shape[1] != 7 or rows.dtype.kind not in "iuf":
        rotated = " Rotated boxes cannot be scored." if rows.shape[1:] == (8,) else ""
        raise InputError(
            f"The predictions are an array of shape {rows.shape} and type {rows.dtype}. "
            f"Give numbers of shape (N, 7): {_COLUMNS}.{rotated}"
        )
    annotations = Annotations(
        origin="the predictions array",
        image_ids=rows[:, 0],
        boxes=rows[:, 1:5],
        scores=rows[:, 5],
        class_ids=rows[:, 6],
        box_format=request.box_format or "xywh",
    )
    if rows.dtype.kind == "f":
        _refuse_rounded_ids(annotations, exact_up_to=2 ** (np.finfo(rows.dtype).nmant + 1))
    return annotations


def _refuse_rounded_ids(annotations: Annotations, exact_up_to: int) -> None:
    """A large id rounds to its neighbour in a float, which would score the wrong image."""
    ids = np.asarray(annotations.image_ids)
    if ids.dtype != np.float64 and ids.max(initial=0) >= exact_up_to:
        raise annotations.refuse(
            int(ids.argmax()),
            f"{ids.dtype} rounds ids from {exact_up_to:,} on. Build the array as float64.",
        )
