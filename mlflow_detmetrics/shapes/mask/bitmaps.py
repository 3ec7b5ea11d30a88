"""Turns a model's bitmaps into run lengths, many at a time.

Pixels are read where they lie. Only the places where a column changes are fetched from a GPU.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...arrays import Array, FloatArray, IntArray, expand_ranges
from ...arrays.tensors import is_floating, library_of, to_numpy, where_it_lies
from ...arrays.threads import thread_map
from ...errors import InputError
from .rle import Size, checked_size, encode

# From an axis (x is 0) and a bitmap's size: where the image's pixels lie among its cells.
Centres = Callable[[int, Size], FloatArray]

_OVERSHOOT = 0.5  # Resizing carries probabilities a little past 0 and 1.
_CUT = 0.5 + 1e-9  # Exactly half is background, however it is rounded.
_IN_CACHE, _ON_GPU = 1 << 22, 1 << 25  # Pixels at a time.
_PIXELS_PER_ROW = 64  # So many cost what one row of a table does.


def encode_bitmaps(masks: Any, centres: Centres | None = None) -> list[Any]:
    """One image's masks, which are resized if the `centres` of its pixels are given.

    Floats are probabilities, or logits if any is far outside 0 to 1. Run lengths pass through.
    """
    if getattr(masks, "ndim", 0) >= 3:
        return _encode_stack(where_it_lies(masks), centres)
    return [
        _copied(mask)
        if isinstance(mask, (dict, Mapping))
        else _encode_stack(where_it_lies(mask)[None], centres)[0]
        for mask in masks
    ]


def encode_window(window: Array, corner: tuple[int, int], size: Size) -> dict[str, Any]:
    """The run lengths of a mask that is empty outside `window`, whose top and left are `corner`."""
    (top, left), (height, _), rows = corner, checked_size(size), _FilledRows(window[None])
    mask, y, x = rows.places(rows.changes(rows.pixels))
    return encode(mask, (x + left) * height + y + top, 1, size)[0]


def _copied(rle: Mapping[str, Any]) -> dict[str, Any]:
    return {key: each.copy() if hasattr(each, "copy") else each for key, each in rle.items()}


def _encode_stack(stack: Any, centres: Centres | None) -> list[dict[str, Any]]:
    if not len(stack):
        return []
    stack = stack[:, 0] if stack.ndim == 4 and stack.shape[1] == 1 else stack
    is_array = isinstance(stack, np.ndarray)
    if stack.ndim != 3 or (is_array and stack.dtype.kind not in "biuf"):
        raise InputError(
            f"A mask has the shape {tuple(stack.shape[1:])}. Give masks as (N, height, width)."
        )
    height, width = size = checked_size(stack.shape[1:])
    resampler = centres and _Resampler(centres(0, size), centres(1, size), size)

    def encode_chunk(chunk: Any) -> list[dict[str, Any]]:
        filled = _FilledRows(_thresholded(chunk) if is_floating(chunk) else chunk)
        if resampler:
            return encode(*resampler.edges(filled), len(chunk), resampler.size)
        mask, y, x = filled.places(filled.changes(filled.pixels))
        return encode(mask, x * height + y, len(chunk), size)

    step = max((_IN_CACHE if is_array else _ON_GPU) // (height * width), 1)
    chunks = (stack[at : at + step] for at in range(0, len(stack), step))
    rows = stack.size // _PIXELS_PER_ROW if is_array else 0  # A GPU's stream is this thread's.
    parts = thread_map(encode_chunk, chunks, rows)
    return [mask for part in parts for mask in part]


def _thresholded(stack: Any) -> Any:
    library = library_of(stack)
    lowest, highest = library.amin(stack, (1, 2)), library.amax(stack, (1, 2))
    are_logits = (lowest < -_OVERSHOOT) | (highest > 1 + _OVERSHOOT)
    return stack > library.asarray(0.5 * ~are_logits, dtype=stack.dtype)[:, None, None]


class _FilledRows:
    """The rows of some masks that have any foreground, and an empty one on either side of those.

    Attributes:
        pixels: All of those rows in one line, as 0 or 1, where the masks lie.
    """

    def __init__(self, stack: Any) -> None:
        count, height, self.width = stack.shape
        is_filled = np.zeros((count, height + 4), bool)
        is_filled[:, 2:-2] = to_numpy(stack.any(axis=2))
        self._mask, y = (is_filled[:, :-2] | is_filled[:, 1:-1] | is_filled[:, 2:]).nonzero()
        self._y = y - 1
        inside = self._y.clip(0, height - 1)
        library = library_of(stack)
        rows = library.asarray(stack[self._mask, inside], dtype=bool)
        rows[np.flatnonzero(inside != self._y)] = False
        self.pixels = rows.ravel().view(library.uint8)

    def changes(self, values: Any) -> Any:
        """Where `values`, which are laid out as `pixels`, differ from the one below."""
        return library_of(values).where(values[: -self.width] != values[self.width :])[0]

    def places(self, changes: Any) -> tuple[IntArray, IntArray, IntArray]:
        """The mask, y and x of the pixel below each change."""
        row = (at := to_numpy(changes)) // self.width
        return self._mask.take(row), self._y.take(row) + 1, at - row * self.width


class _Resampler:
    """Interpolates linearly and cuts at one half, without making the pixels.

    A run can begin or end only where a pair of neighbouring cells differs from the pair below it.
    """

    def __init__(self, across: FloatArray, down: FloatArray, cells: Size) -> None:
        """`across` and `down` are the image's pixel centres, among the masks' `cells`."""
        self.size = checked_size((len(down), len(across)))
        self._down = down.clip(0, cells[0] - 1)
        left, share = np.divmod(across.clip(0, cells[1] - 1), 1)
        self._first_column = left.searchsorted(np.arange(cells[1] + 1))
        # By column: the value between a pair with neither cell, the left, the right or both set.
        blends = np.array([0 * share, 1 - share, share, 0 * share + 1])
        # By the pair above, the pair below and the column: how far down the value passes the cut.
        with np.errstate(divide="ignore"):
            self._crossings = ((_CUT - blends[:, None]) / (blends - blends[:, None])).ravel()

    def edges(self, rows: _FilledRows) -> tuple[IntArray, IntArray]:
        """The mask and the pixel of each edge in the image."""
        height, width = self.size
        pairs = rows.pixels + library_of(rows.pixels).roll(rows.pixels, -1) * 2
        changes = rows.changes(pairs)
        kind = to_numpy(pairs[changes] * 4 + pairs[changes + rows.width]).astype(np.int64)
        mask, y, x = rows.places(changes)

        widths = np.diff(self._first_column).take(x)
        columns = expand_ranges(self._first_column.take(x), widths)
        crossing = self._crossings.take((kind * width).repeat(widths) + columns)
        crosses = np.flatnonzero((crossing > 0) & (crossing < 1))
        change = np.arange(len(x)).repeat(widths).take(crosses)
        below = self._down.searchsorted(crossing.take(crosses) + (y - 1).take(change))
        return mask.take(change), columns.take(crosses) * height + below
