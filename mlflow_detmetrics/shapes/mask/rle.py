"""COCO's compressed run lengths. They are decoded many masks at a time, and checked on the way.

A mask is read column by column, as runs of background and foreground in turn. From the fourth on,
a length is stored as its difference from the one two before. Each number takes five bits a
character, lowest first; a sixth bit says that another character follows.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from pycocotools import mask as mask_api

from ...arrays import Array, BoolArray, IntArray, prefix_sums
from ...errors import InputError

Size = tuple[int, int]

MOST_PIXELS = 1 << 28  # 16,384 × 16,384.
_FIRST_CHARACTER, _FOLLOWS, _SIGN, _DIGIT = 48, 0x20, 0x10, 0x1F
_LONGEST_NUMBER = 6  # 30 bits hold any length, and adding two cannot overflow 32.


class MalformedRunsError(ValueError):
    """`args[0]` is the position of a mask whose runs make no sense."""


class Runs(NamedTuple):
    """The R foreground runs of M masks.

    Attributes:
        edges: `(R, 2)` where each starts and stops among its mask's pixels.
        offsets: `(M + 1,)` each mask's first run, then R.
    """

    edges: Array
    offsets: IntArray

    def per_run(self, per_mask: Array) -> Array:
        """`(M,)` -> `(R,)`."""
        return per_mask.repeat(np.diff(self.offsets))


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


def compress(lengths: list[int], size: Size) -> str:
    return mask_api.frPyObjects({"size": list(size), "counts": lengths}, *size)["counts"].decode()


def encode(mask: IntArray, pixel: IntArray, count: int, size: Size) -> list[dict[str, Any]]:
    """`count` masks, from the `mask` and `pixel` of each edge. Two edges in one place are none."""
    pixels = size[0] * size[1]
    edges, times = np.unique((mask * pixels + pixel)[pixel < pixels], return_counts=True)
    edges, origins = edges[times & 1 == 1], np.arange(count + 1) * pixels
    firsts = edges.searchsorted(origins)
    lengths = np.diff(np.insert(edges, firsts, origins)).astype(np.uint32)
    stretches = pairwise((firsts + np.arange(count + 1)).tolist())
    plain = [{"size": size, "counts": lengths[start:stop]} for start, stop in stretches]
    compressed = mask_api.frPyObjects(plain, *size)
    return [{"size": size, "counts": each["counts"].decode()} for each in compressed]


def decode(text: bytes | memoryview, characters: IntArray, pixels: IntArray) -> Runs:
    """The runs of masks that take so many `characters` of `text`, and have so many `pixels`."""
    numbers, offsets = _numbers(text, prefix_sums(characters))
    _undo_differences(numbers, offsets)
    _require_up_to(most := int(pixels.max(initial=0)), numbers, offsets)

    numbers[offsets[1:-1]] -= pixels[:-1]  # So that each mask counts its pixels from 0.
    edges = np.cumsum(numbers, dtype=np.int32, out=numbers)
    _require(edges.take(offsets[1:] - 1) == pixels)
    _require_up_to(most, edges, offsets)  # The sums have not overflowed.

    sizes = np.diff(offsets)
    is_edge = np.ones(len(edges), bool)
    is_edge[offsets[1:] - 1] = sizes % 2 == 0  # The end of a last run of background is none.
    return Runs(edges[is_edge].reshape(-1, 2), prefix_sums(sizes // 2))


def _numbers(text: bytes | memoryview, text_offsets: IntArray) -> tuple[Array, IntArray]:
    """All masks' stored numbers, and where each mask's begin."""
    _require(np.diff(text_offsets) > 0)
    codes = np.frombuffer(text, np.uint8) - np.uint8(_FIRST_CHARACTER)
    _require_up_to(_FOLLOWS | _DIGIT, codes, text_offsets)
    follows = codes >= _FOLLOWS
    _require(~follows.take(text_offsets[1:] - 1))

    # A number's last character holds its sign. Most numbers have no other.
    numbers = ((codes[~follows].view(np.int8) ^ _SIGN) - _SIGN).astype(np.int32)
    lower = np.flatnonzero(follows)
    next_to_last = np.flatnonzero(~follows[1:].take(lower))
    at = lower.take(next_to_last)
    owners = at - next_to_last
    for _ in range(_LONGEST_NUMBER - 1):
        numbers[owners] = (numbers.take(owners) << 5) | (codes.take(at) & _DIGIT)
        longer = np.flatnonzero(follows.take(at - 1))
        at, owners = at.take(longer) - 1, owners.take(longer)
    if len(at):
        raise MalformedRunsError(_owner(text_offsets, int(at[0])))
    return numbers, text_offsets - np.searchsorted(lower, text_offsets)


def _undo_differences(numbers: Array, offsets: IntArray) -> None:
    """Running sums over every second number, in place, restarting at each mask's first three."""
    firsts = offsets[:-1, None] + np.arange(3)
    restarts = firsts[firsts < offsets[1:, None]]
    for parity in (0, 1):
        chain, starts = numbers[parity::2], restarts.compress(restarts & 1 == parity) >> 1
        if len(starts):
            chain[starts[1:]] -= np.add.reduceat(chain, starts, dtype=chain.dtype)[:-1]
    # Both sums run as the halves of one 64-bit sum, four times as fast. A negative low half
    # borrows from the high one, and a sum that is a length gives that back.
    pairs = numbers[: len(numbers) & ~1].view(np.int64)
    pairs -= (pairs & (1 << 31)) << 1
    np.cumsum(pairs, out=pairs)
    if len(numbers) % 2 and len(numbers) > 1:
        numbers[-1:] += numbers[-3:-2]


def _require_up_to(limit: int, values: Array, offsets: IntArray) -> None:
    unsigned = values.view(f"u{values.itemsize}")  # So a negative value is too large as well.
    if unsigned.max(initial=0) > limit:
        raise MalformedRunsError(_owner(offsets, int((unsigned > limit).argmax())))


def _owner(offsets: IntArray, position: int) -> int:
    return int(np.searchsorted(offsets, position, side="right")) - 1


def _require(sound: BoolArray) -> None:
    if not sound.all():
        raise MalformedRunsError(int(sound.argmin()))
