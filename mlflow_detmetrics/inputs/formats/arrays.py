"""Reads predictions from an `(N, 7)` array or tensor, with the columns that pycocotools takes."""

from typing import Any

import numpy as np

from ...arrays import Array
from ...arrays.tensors import exact_up_to, to_numpy
from ...arrays.threads import as_columns
from ...data import Annotations
from ...errors import InputError
from ...hooks import built_in
from ...shapes.rotated.angles import NAME_THE_ANGLE, ROTATED_FORMATS, in_radians
from ..batches.padding import blank
from ..request import ReadRequest

_COLUMNS = "image_id, x, y, width, height, score, category_id"
_ANGLED_COLUMNS = "image_id, centre x, centre y, width, height, angle, score, category_id"


@built_in
def detmetrics_read(source: Any, request: ReadRequest) -> Annotations | None:
    parts = source if isinstance(source, list | tuple) and source else [source]
    if not all(isinstance(part, np.ndarray) or hasattr(part, "detach") for part in parts):
        return None
    if request.truth is None:
        raise InputError("The truth is an array, as predictions are. The truth comes first.")
    has_angles = request.box_format in ROTATED_FORMATS
    batches = [_checked(to_numpy(part), has_angles=has_angles) for part in parts]
    if len({batch.shape[1] for batch in batches if len(batch)}) > 1:
        raise InputError("The arrays of predictions differ in their number of columns.")
    batches = [batch for batch in batches if len(batch)] or batches[:1]
    # Each column is read on its own, which in the user's rows would pass over all the others.
    rows = as_columns(batches[0] if len(batches) == 1 else np.concatenate(batches)).T
    if rows[:, -2].min(initial=1) <= 0:  # A model of fixed output size pads it.
        rows = rows[(rows[:, -2] > 0) | ~blank(rows[:, 1:-2])]
    annotations = Annotations(
        origin="the predictions array",
        image_ids=rows[:, 0],
        scores=rows[:, -2],
        class_ids=rows[:, -1],
        box_format=request.upright_format,
        **_shapes(rows[:, 1:-2], request.box_format or ""),
    )
    if batches[0].dtype.kind == "f" and batches[0].dtype != np.float64:
        _refuse_rounded_ids(annotations, parts[0])
    return annotations


def _checked(rows: Array, *, has_angles: bool) -> Array:
    widths = (8,) if has_angles else (7, 11)
    rows = rows.reshape(0, widths[0]) if rows.size == 0 else rows
    if rows.ndim != 2 or rows.shape[1] not in widths or rows.dtype.kind not in "iuf":
        wanted = f"(N, 8): {_ANGLED_COLUMNS}" if has_angles else f"(N, 7): {_COLUMNS}"
        rotated = f" {NAME_THE_ANGLE}" if rows.shape[1:] == (8,) else ""
        raise InputError(
            f"The predictions are an array of shape {rows.shape} and type {rows.dtype}. "
            f"Give numbers of shape {wanted}.{rotated}"
        )
    return rows


def _shapes(numbers: Array, box_format: str) -> dict[str, Any]:
    """Four numbers are a box, five a rotated one, and eight its corners."""
    rows, width = numbers.shape
    if width == 4:
        return {"boxes": numbers}
    obb = in_radians(numbers, box_format) if width == 5 else numbers.reshape(-1, 4, 2)
    return {"obb": obb, "boxes": np.zeros((rows, 4)), "boxless": np.ones(rows, bool)}


def _refuse_rounded_ids(annotations: Annotations, source: Any) -> None:
    """A large id rounds to its neighbour in a float, which would score the wrong image or class."""
    limit = exact_up_to(source)
    for ids in map(np.asarray, (annotations.image_ids, annotations.class_ids)):
        if ids.max(initial=0) >= limit:
            raise annotations.refuse(
                int(ids.argmax()),
                f"{source.dtype} rounds ids from {limit:,} on. Build the array as float64.",
            )
