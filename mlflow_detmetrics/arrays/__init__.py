"""Array types, and the few idioms that replace loops over rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
BoolArray = NDArray[np.bool_]
IntArray = NDArray[np.int64]
FloatArray = NDArray[np.float64]


def changes(keys: Array) -> BoolArray:
    """Whether each row begins a run of equal `keys`. `(N,)` -> `(N,)`."""
    begins = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=begins[1:])
    return begins


def group_starts(keys: Array) -> IntArray:
    """Index of the first row of each run of equal `keys`. `(N,)` sorted -> `(groups,)`."""
    return np.flatnonzero(changes(keys))


def prefix_sums(values: Array) -> IntArray:
    """The sum of the integers before each row, then the total. `(N,)` -> `(N + 1,)`."""
    sums = np.empty(len(values) + 1, np.int64)
    sums[0] = 0
    sums[1:] = values  # Casting first is faster than letting cumsum do it.
    return np.cumsum(sums, out=sums)


def count_before(flags: BoolArray, rows: IntArray) -> IntArray:
    """`prefix_sums(flags)[rows]`, counted 64 flags at a time."""
    words = np.zeros(flags.size // 64 + 1, "<u8")
    words.view(np.uint8)[: (flags.size + 7) // 8] = np.packbits(flags, bitorder="little")
    word, lower_bits = rows >> 6, (1 << (rows & 63).view(np.uint64)) - 1
    whole_words = prefix_sums(_bit_count(words)).take(word)
    return whole_words + _bit_count(words.take(word) & lower_bits)


def _bit_count(words: Array) -> Array:
    if hasattr(np, "bitwise_count"):
        return np.bitwise_count(words)
    # numpy 1.26, which MMDetection and detectron2 are built for.
    return np.unpackbits(words[:, None].view(np.uint8), axis=1).sum(axis=1, dtype=np.uint8)


def expand_ranges(starts: IntArray, lengths: IntArray) -> IntArray:
    """The ranges of `lengths` numbers from `starts`, one after another."""
    offsets = prefix_sums(lengths)
    rows = np.repeat(starts - offsets[:-1], lengths)
    rows += np.arange(offsets[-1])
    return rows


def batches(offsets: IntArray, size: int) -> list[slice]:
    """Slices of whole items with about `size` rows each; item `i` begins at row `offsets[i]`."""
    starts = group_starts(offsets[:-1] // size).tolist() or [0]
    return list(map(slice, starts, [*starts[1:], len(offsets) - 1]))


def order_by(keys: IntArray) -> IntArray:
    """A stable argsort of small non-negative `keys`.

    numpy sorts 16 bits by radix. For more, it sorts values several times faster than indices, so
    each key carries its row along.
    """
    if keys.max(initial=0) < 1 << 16:
        return keys.astype(np.uint16).argsort(kind="stable")
    row_bits = len(keys).bit_length()
    packed = keys << row_bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << row_bits) - 1
    return packed


def ratio(numerator: Array, denominator: Array) -> FloatArray:
    """The quotient, with NaN for 0 / 0."""
    with np.errstate(invalid="ignore"):
        return np.true_divide(numerator, denominator)


def defined(value: Any) -> float | None:
    """A Python float, or None for NaN, which stands for "undefined" inside arrays."""
    return float(value) if value == value else None


def defined_mean(values: FloatArray) -> float | None:
    """The mean of the defined values, or None where there are none."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else None
