"""Turns a model's bitmaps into run lengths."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from ...arrays import Array
from ...arrays.tensors import is_floating, to_numpy, where_it_lies
from ...errors import InputError
from .rle import Size, checked_size, compress

_OVERSHOOT = 0.5  # Resizing carries probabilities a little past 0 and 1.


def encode_bitmaps(masks: Any) -> list[Any]:
    """One image's masks, one at a time so that large ones do not fill memory.

    Floats are probabilities, or logits if any is far outside 0 to 1. Run lengths pass through.
    """
    return [deepcopy(m) if isinstance(m, Mapping) else _encode(where_it_lies(m)) for m in masks]


def encode_window(window: Array, corner: tuple[int, int], size: Size) -> dict[str, Any]:
    """The run lengths of a mask that is empty outside `window`, whose top and left are `corner`."""
    (top, left), (height, width) = corner, checked_size(size)
    framed = np.zeros((len(window) + 2, window.shape[1]), bool)
    framed[1:-1] = window
    row, column = np.divmod(np.flatnonzero(framed[1:] != framed[:-1]), window.shape[1])
    edges, times = np.unique((left + column) * height + top + row, return_counts=True)
    # A run that ends where the next column's begins is one run.
    edges = edges[(times == 1) & (edges < height * width)]
    lengths = np.diff(np.concatenate([[0], edges, [height * width]]))
    return {"size": size, "counts": compress(lengths.tolist(), size)}


def _encode(mask: Any) -> dict[str, Any]:
    """`mask` is an array, or a tensor on a GPU, of which only the filled window is fetched."""
    mask = mask[0] if mask.ndim == 3 and len(mask) == 1 else mask
    if mask.ndim != 2 or (isinstance(mask, np.ndarray) and mask.dtype.kind not in "biuf"):
        raise InputError(
            f"A mask has the shape {tuple(mask.shape)}. Give masks as (N, height, width)."
        )
    size = checked_size(mask.shape)
    if is_floating(mask):
        are_logits = (mask.min() < -_OVERSHOOT) | (mask.max() > 1 + _OVERSHOOT)
        mask = mask > (0 if are_logits else 0.5)
    rows = _filled_span(mask.any(axis=1))
    columns = _filled_span(mask[rows].any(axis=0))
    return encode_window(to_numpy(mask[rows, columns]), (rows.start, columns.start), size)


def _filled_span(flags: Any) -> slice:
    filled = np.flatnonzero(to_numpy(flags)).tolist() or [0]
    return slice(filled[0], filled[-1] + 1)
