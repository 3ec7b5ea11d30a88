"""Boxes on the way in. Inside, they are a `(4, N)` array: `x, y, width, height = boxes`."""

import numpy as np

from ..arrays import Array, BoolArray, FloatArray
from ..arrays.threads import as_columns
from ..errors import InputError, quote

BOX_FORMATS = {
    "xywh": "x, y, width, height",
    "xyxy": "two corners",
    "cxcywh": "centre x, centre y, width, height",
}
LARGEST_COORDINATE = 1e15  # Beyond any image, and small enough that no product overflows.
LARGEST_FRACTION = 2  # Of an image's side. A box may reach past its image, but pixels go further.


def check_box_format(box_format: str) -> None:
    if box_format not in BOX_FORMATS:
        raise InputError(f"box_format is {quote(box_format)}; use one of {', '.join(BOX_FORMATS)}.")


def to_xywh(rows: Array, box_format: str) -> FloatArray:
    """A copy of the boxes in our layout. `(N, 4)` -> `(4, N)`."""
    check_box_format(box_format)
    boxes = as_columns(rows, np.float64)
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


def are_fractions(coordinates: Array) -> bool:
    """Whether these are fractions of an image's size, and not pixels."""
    return bool(np.abs(coordinates).max(initial=0) <= LARGEST_FRACTION)


def all_sound(boxes: FloatArray) -> bool:
    """`sound(boxes).all()`, from the extremes alone."""
    extremes = np.stack([boxes.min(axis=1, initial=0), boxes.max(axis=1, initial=0)], axis=1)
    return bool(sound(extremes).all())


def sound(boxes: FloatArray) -> BoolArray:
    """Whether each box is finite and not inverted. `(4, N)` -> `(N,)`."""
    finite = np.logical_and.reduce(np.abs(boxes) <= LARGEST_COORDINATE)
    return finite & (boxes[2] >= 0) & (boxes[3] >= 0)
