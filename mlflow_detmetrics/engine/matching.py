"""The matcher: detections take objects greedily, at every threshold and size band at once.

A *lane* is one (size band, threshold). Each lane is one bit of an integer per pair.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array, BoolArray, IntArray, changes, prefix_sums
from ..data.threads import CHUNK_ROWS
from .pairing import Pairs
from .ranking import order_by_score

HIGHEST_THRESHOLD = 1 - 1e-10  # At a threshold of 1, equal shapes match in spite of rounding.

_WORD = np.dtype("<u8")
_LANES_PER_WORD = 64
_NARROWEST_WINDOW = 512


class Matches(NamedTuple):
    """What became of the P pairs that match in some lane.

    Attributes:
        rows: `(P,)` their rows in the queue.
        hit: `(bands, T, P)` the detection took the object, which counts in this band.
        absorbed: `(bands, T, P)` it took an ignored object, and is neither right nor wrong.
    """

    rows: IntArray
    hit: BoolArray
    absorbed: BoolArray


def queue_up(pairs: Pairs, ranking: IntArray, detections: int) -> tuple[Pairs, IntArray]:
    """Put pairs in the order in which they are tried, and give each one's place in `ranking`.

    That is along the `ranking` of rows below `detections`, then by falling IoU, with the last
    object first on a tie.
    """
    paired = np.zeros(detections, bool)
    paired[pairs.detection] = True
    places = np.flatnonzero(paired.take(ranking))
    turns = np.empty(detections, np.int32)
    turns[ranking.take(places)] = np.arange(len(places))
    turn = turns.take(pairs.detection).astype(np.int64)
    order = len(turn) - 1 - order_by_score(turn[::-1], pairs.iou[::-1].copy())
    return pairs.take(order), places.take(turn.take(order))


def match(
    queue: Pairs, thresholds: Sequence[float], wanted: BoolArray, reusable: BoolArray
) -> Matches:
    """Let each detection take the first free object in the `queue`, real ones before ignored ones.

    Args:
        queue: Pairs from `queue_up`.
        thresholds: `(T,)`, rising.
        wanted: `(bands, G)` whether each object counts in each band.
        reusable: `(G,)` whether an object stays free when it is taken, as a crowd does.
    """
    band, level = np.divmod(np.arange(len(wanted) * len(thresholds)), len(thresholds))
    passed = sum((queue.iou >= min(each, HIGHEST_THRESHOLD) for each in thresholds), np.int16(0))
    detection = prefix_sums(changes(queue.detection))[1:] - 1

    hit, absorbed = [], []
    for first in range(0, len(band), _LANES_PER_WORD):
        lanes = slice(first, first + _LANES_PER_WORD)
        open_lanes = _pack(level[lanes] < np.arange(len(thresholds) + 1)[:, None]).take(passed)
        band_lanes = _pack(band[lanes] == np.arange(len(wanted))[:, None])
        real = np.bitwise_or.reduce(wanted * band_lanes[:, None]).take(queue.object)
        busy = np.zeros(len(detection), _WORD)
        hit.append(_settle(detection, queue.object, open_lanes & real, busy, reusable))
        absorbed.append(_settle(detection, queue.object, open_lanes & ~real, busy, reusable))

    rows = np.flatnonzero(reduce(np.bitwise_or, hit + absorbed) != 0)
    shape = len(wanted), len(thresholds), len(rows)
    return Matches(rows, _unpack(hit, rows, shape), _unpack(absorbed, rows, shape))


def _settle(
    detections: IntArray, objects: IntArray, lanes: Array, busy: Array, reusable: BoolArray
) -> Array:
    """The lanes that each pair wins. `busy` holds each detection's used lanes, and is updated.

    A pair that is first in line for both its detection and its object wins whatever lanes it has
    left. One round settles all such pairs, and most pairs have no rival, so there are few rounds.
    """
    won = np.zeros_like(lanes)
    taken = np.zeros(len(reusable), _WORD)
    first_in_line = np.empty(len(reusable), np.int64)
    waiting, window = np.flatnonzero(lanes != 0), CHUNK_ROWS
    while len(waiting):
        front = waiting[:window]
        detection, target = detections.take(front), objects.take(front)
        left = lanes.take(front) & ~(busy.take(detection) | taken.take(target))
        alive = np.flatnonzero(left != 0)
        rows, left, detection, target = (a.take(alive) for a in (front, left, detection, target))

        first_in_line[target[::-1]] = rows[::-1]  # Of repeated indices, the last write stays.
        shared = reusable.take(target)
        is_first = changes(detection) & (shared | (first_in_line.take(target) == rows))
        ready = np.flatnonzero(is_first)
        prize = left.take(ready)
        won[rows.take(ready)] = prize
        busy[detection.take(ready)] |= prize
        taken[target.take(ready)] |= prize * ~shared.take(ready)

        # Where rivals form a long chain, a narrow window keeps each round cheap.
        done = len(front) - len(rows) + len(ready)
        front[done:] = rows.compress(~is_first)
        waiting, window = waiting[done:], min(max(8 * done, _NARROWEST_WINDOW), CHUNK_ROWS)
    return won


def _pack(flags: BoolArray) -> Array:
    """One bit per lane. `(N, lanes)` -> `(N,)`."""
    return flags @ (np.uint64(1) << np.arange(flags.shape[1], dtype=_WORD))


def _unpack(words: list[Array], rows: IntArray, shape: tuple[int, int, int]) -> BoolArray:
    """One flag per lane, for these `rows` of each word."""
    octets = np.stack([word.take(rows) for word in words], axis=1).view(np.uint8)
    octets = octets[:, : (shape[0] * shape[1] + 7) // 8].T.copy()
    flags = (octets[:, None] & (np.uint8(1) << np.arange(8, dtype=np.uint8))[:, None]) != 0
    return flags.reshape(len(octets) * 8, len(rows))[: shape[0] * shape[1]].reshape(shape)
