"""Boxes on the way in. Inside, they are a `(4, N)` array: `x, y, width, height = boxes`."""

import numpy as np

from ..errors import InputError, quote
from .annotations import Annotations
from .arrays import Array, BoolArray, FloatArray
from .threads import in_chunks

BOX_FORMATS = {
    "xywh": "x, y, width, height",
    "xyxy": "two corners",
    "cxcywh": "centre x, centre y, width, height",
}
LARGEST_COORDINATE = 1e15  # Beyond any image, and small enough that no product overflows.


def check_box_format(box_format: str) -> None:
    if box_format not in BOX_FORMATS:
        raise InputError(f"box_format is {quote(box_format)}; use one of {', '.join(BOX_FORMATS)}.")


def to_xywh(rows: Array, box_format: str) -> FloatArray:
    """A copy of the boxes in our layout. `(N, 4)` -> `(4, N)`."""
    check_box_format(box_format)
    boxes = np.empty((4, len(rows)))
    in_chunks(lambda chunk: np.copyto(boxes[:, chunk], rows[chunk].T), len(rows))
    with np.errstate(invalid="ignore", over="ignore"):
        if box_format == "xyxy":
            boxes[2:] -= boxes[:2]
        elif box_format == "cxcywh":
            boxes[:2] -= boxes[2:] / 2
    return boxes


def from_xywh(boxes: FloatArray, box_format: str) -> FloatArray:
    """The numbers that `to_xywh` would read as these boxes. `(4, N)` -> `(N, 4)`."""
    corner, size = boxes[:2], boxes[2:]
    halves = {"xyxy": (corner, corner + size), "cxcywh": (corner + size / 2, size)}
    return np.concatenate(halves.get(box_format, (corner, size))).T


def all_sound(boxes: FloatArray) -> bool:
    """`sound(boxes).all()`, from the extremes alone."""
    extremes = np.stack([boxes.min(axis=1, initial=0), boxes.max(axis=1, initial=0)], axis=1)
    return bool(sound(extremes).all())


def sound(boxes: FloatArray) -> BoolArray:
    """Whether each box is finite and not inverted. `(4, N)` -> `(N,)`."""
    finite = np.logical_and.reduce(np.abs(boxes) <= LARGEST_COORDINATE)
    return finite & (boxes[2] >= 0) & (boxes[3] >= 0)


def checked_boxes(annotations: Annotations) -> FloatArray:
    """The boxes of `annotations` as `(4, N)`, or an error about the first unsound one."""
    boxes = to_xywh(annotations.boxes, annotations.box_format)
    if all_sound(boxes):
        return boxes
    row = int(np.argmin(sound(boxes)))
    given = annotations.boxes[row].tolist()
    if not sound(np.abs(boxes[:, row : row + 1])).all():
        problem = f"the box is {given}. Coordinates must be finite numbers of pixels."
        raise annotations.refuse(row, problem)
    side, size = ("width", boxes[2, row]) if boxes[2, row] < 0 else ("height", boxes[3, row])
    shown = "negative" if annotations.box_format == "xyxy" else f"{size:g}"  # Only what was given.
    raise annotations.refuse(
        row,
        f"box {side} is {shown} in {given}, read as {BOX_FORMATS[annotations.box_format]}. "
        f"{_cure(annotations)}",
    )


def _cure(annotations: Annotations) -> str:
    """Another format is offered only if all boxes are sound in it."""
    other = "xywh" if annotations.box_format == "xyxy" else "xyxy"
    if not all_sound(to_xywh(annotations.boxes, other)):
        return f"Correct the box: box_format='{other}' cannot read these numbers either."
    centres = ", or 'cxcywh' if they start with the centre" if other == "xywh" else ""
    return (
        f"If the boxes are {BOX_FORMATS[other]}, pass box_format='{other}' "
        f"(--box-format {other}){centres}."
    )
