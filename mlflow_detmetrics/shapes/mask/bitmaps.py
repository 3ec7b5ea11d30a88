"""Turns a model's bitmaps into run lengths."""

from collections.abc import Mapping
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
    return [
        _copied(m) if isinstance(m, dict | Mapping) else _encode(where_it_lies(m)) for m in masks
    ]


def encode_window(window: Array, corner: tuple[int, int], size: Size) -> dict[str, Any]:
    """The run lengths of a mask that is empty outside `window`, whose top and left are `corner`."""
    (top, left), (height, width) = corner, checked_size(size)
    rows, columns = window.shape
    framed = np.zeros((columns, rows + 2), bool)
    framed[:, 1:-1] = window.T
    line = framed.ravel()
    changes = (line[1:] != line[:-1]).nonzero()[0]
    edges = np.empty(len(changes) + 2, np.int64)
    edges[0], edges[-1] = 0, height * width
    edges[1:-1] = changes + changes // (rows + 2) * (height - rows - 2) + (left * height + top)
    if rows == height:  # A run that ends where the next column's begins is one run.
        joints = 1 + (edges[1:-2] == edges[2:-1]).nonzero()[0]
        edges = np.delete(edges, np.append(joints, joints + 1))
    lengths = (edges[1:] - edges[:-1]).tolist()
    return {"size": size, "counts": compress(lengths if lengths[-1] else lengths[:-1], size)}


def _copied(rle: Mapping[str, Any]) -> dict[str, Any]:
    return {key: each.copy() if hasattr(each, "copy") else each for key, each in rle.items()}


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
    filled = to_numpy(flags).nonzero()[0]
    return slice(int(filled[0]), int(filled[-1]) + 1) if len(filled) else slice(0, 1)
