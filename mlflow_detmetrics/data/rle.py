"""COCO's compressed run lengths. They are decoded many masks at a time, and checked on the way.

A mask is read column by column, as runs of background and foreground in turn. From the fourth on,
a length is stored as its difference from the one two before. Each number takes five bits a
character, lowest first; a sixth bit says that another character follows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pycocotools import mask as mask_api

from ..errors import InputError
from .arrays import Array, BoolArray, IntArray, expand_ranges, group_starts, prefix_sums

Size = tuple[int, int]

MOST_PIXELS = 1 << 28  # 16,384 × 16,384.
_FIRST_CHARACTER, _FOLLOWS, _SIGN, _DIGIT = 48, 0x20, 0x10, 0x1F
_LONGEST_NUMBER = 6  # 30 bits hold any length, and adding two cannot overflow 32.


class MalformedRunsError(ValueError):
    """`args[0]` is the position of a mask whose runs make no sense."""


class Runs(NamedTuple):
    """The foreground runs of M masks, which are laid end to end on one line of pixels.

    Attributes:
        start, stop: `(R,)` rising positions on that line.
        offsets: `(M + 1,)` each mask's first run, then R.
        origins: `(M + 1,)` each mask's first pixel, then the line's length.
    """

    start: IntArray
    stop: IntArray
    offsets: IntArray
    origins: IntArray


def checked_size(size: Sequence[int]) -> Size:
    """A mask's height and width."""
    height, width = size
    if height <= 0 or width <= 0:
        raise InputError("masks need their image's `width` and `height`, which are missing.")
    if height * width > MOST_PIXELS:
        raise InputError(
            f"the mask is {width:,} × {height:,}; the limit is {MOST_PIXELS:,} pixels."
        )
    return height, width


def compress(lengths: list[int], size: Size) -> bytes:
    return mask_api.frPyObjects({"size": list(size), "counts": lengths}, *size)["counts"]


def decode(counts: Sequence[bytes] | Array, characters: IntArray, pixels: IntArray) -> Runs:
    """The runs of masks whose texts have so many `characters`, and that have so many `pixels`."""
    lengths, offsets = _numbers(b"".join(counts), prefix_sums(characters))
    _undo_differences(lengths, offsets)
    unsigned = lengths.view(np.uint32)  # So a negative length is too long as well.
    if unsigned.max(initial=0) > pixels.max(initial=0):
        raise MalformedRunsError(_owner(offsets, int(unsigned.argmax())))
    edges = prefix_sums(lengths)
    origins = edges.take(offsets)
    _require(np.diff(origins) == pixels)
    runs = np.diff(offsets) // 2
    foreground = expand_ranges(offsets[:-1] + 1, runs, step=2)
    return Runs(edges.take(foreground), edges[1:].take(foreground), prefix_sums(runs), origins)


def _numbers(text: bytes, text_offsets: IntArray) -> tuple[Array, IntArray]:
    """All masks' stored numbers, and where each mask's begin."""
    _require(np.diff(text_offsets) > 0)
    codes = np.frombuffer(text, np.uint8) - np.uint8(_FIRST_CHARACTER)
    if codes.max(initial=0) >= 2 * _FOLLOWS:
        raise MalformedRunsError(_owner(text_offsets, int(codes.argmax())))
    follows = codes >= _FOLLOWS
    _require(~follows.take(text_offsets[1:] - 1))

    # A number's last character holds its sign. Most numbers have no other.
    numbers = ((codes[~follows].view(np.int8) ^ _SIGN) - _SIGN).astype(np.int32)
    lower = np.flatnonzero(follows)
    owners = lower - np.arange(len(lower))
    firsts = group_starts(owners)
    digits = np.diff(firsts, append=len(lower))
    if digits.max(initial=0) >= _LONGEST_NUMBER:
        raise MalformedRunsError(_owner(text_offsets, int(lower[firsts[digits.argmax()]])))
    values = (codes.take(lower) & _DIGIT) << 5 * expand_ranges(np.zeros_like(digits), digits)
    longer = owners.take(firsts)
    numbers[longer] = (numbers.take(longer) << 5 * digits) | np.add.reduceat(values, firsts)
    return numbers, text_offsets - np.searchsorted(lower, text_offsets)


def _undo_differences(numbers: Array, offsets: IntArray) -> None:
    """Running sums over every second number, in place, restarting at each mask's first three."""
    restarts = expand_ranges(offsets[:-1], np.diff(offsets).clip(max=3))
    for parity in (0, 1):
        chain, starts = numbers[parity::2], restarts[restarts & 1 == parity] >> 1
        if len(starts):
            chain[starts[1:]] -= np.add.reduceat(chain, starts, dtype=chain.dtype)[:-1]
            np.cumsum(chain, dtype=chain.dtype, out=chain)


def _owner(offsets: IntArray, position: int) -> int:
    return int(np.searchsorted(offsets, position, side="right")) - 1


def _require(sound: BoolArray) -> None:
    if not sound.all():
        raise MalformedRunsError(int(sound.argmin()))
