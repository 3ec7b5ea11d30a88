"""The matcher: detections take objects greedily, at every threshold and size band at once.

A *lane* is one (size band, threshold). Each lane is one bit of an integer per pair.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import (
    Array,
    BoolArray,
    IntArray,
    batches,
    changes,
    group_starts,
    order_by,
    prefix_sums,
)
from ..arrays.threads import CHUNK_ROWS, thread_map
from .pairing import Pairs
from .ranking import order_by_score

HIGHEST_THRESHOLD = 1 - 1e-10  # At a threshold of 1, equal shapes match in spite of rounding.

_WORD = np.dtype("<u8")
_LANES_PER_WORD = 64
_PAIRS_PER_CHUNK = 2 * CHUNK_ROWS
_NARROWEST_WINDOW = 512


class Lanes(NamedTuple):
    """The matchings to be made, numbered by band and then by threshold.

    Attributes:
        thresholds: `(T,)`, rising.
        wanted: `(bands, G)` whether each object counts in each band.
        reusable: `(G,)` whether an object stays free when it is taken, as a crowd does.
    """

    thresholds: Sequence[float]
    wanted: BoolArray
    reusable: BoolArray


class Matches(NamedTuple):
    """The P pairs that match in some lane, along the ranking.

    Attributes:
        places: `(P,)` where their detections stand in the ranking.
        won: `(octets, P)` a bit for each lane in which the detection took the object.
    """

    lanes: Lanes
    pairs: Pairs
    places: IntArray
    won: Array

    def outcomes(self, band: int) -> tuple[BoolArray, BoolArray]:
        """`(T, P)` the hits; and the absorbed, which took an ignored object and do not count."""
        levels = len(self.lanes.thresholds)
        octet, bit = np.divmod(band * levels + np.arange(levels), 8)
        won = (self.won.take(octet, axis=0) & (1 << bit[:, None]).astype(np.uint8)) != 0
        hit = won & self.lanes.wanted[band].take(self.pairs.object)
        return hit, won ^ hit


def match(pairs: Pairs, image: IntArray, ranking: IntArray, lanes: Lanes) -> Matches:
    """Let each detection take the free object that it overlaps most, real before ignored.

    Args:
        pairs: In order of image.
        image: `(N,)` each detection's.
        ranking: Detections in the order in which they choose; at least those that are paired.
    """
    turn, places = _turns(pairs.detection, ranking, len(image))
    offsets = np.append(group_starts(image.take(pairs.detection)), len(turn))

    def match_chunk(images: slice) -> tuple[IntArray, Array]:
        start, stop = offsets[images.start], offsets[images.stop]
        # Backwards, because on a tie the last object comes first.
        backwards = turn[start:stop][::-1], pairs.iou[start:stop][::-1].copy()
        queue = stop - 1 - order_by_score(*backwards)
        won = _lanes_won(pairs.take(queue), lanes)
        matched = np.flatnonzero(np.bitwise_or.reduce(won) != 0)
        return queue.take(matched), won.take(matched, axis=1)

    chunks = thread_map(match_chunk, batches(offsets, _PAIRS_PER_CHUNK), len(turn))
    rows, won = (np.concatenate(parts, axis=-1) for parts in zip(*chunks, strict=True))
    order = order_by(turn.take(rows))
    rows, octets = rows.take(order), won.T.take(order, axis=0).view(np.uint8)
    used = (len(lanes.wanted) * len(lanes.thresholds) + 7) // 8
    return Matches(lanes, pairs.take(rows), places.take(turn.take(rows)), octets[:, :used].T.copy())


def _turns(paired: IntArray, ranking: IntArray, detections: int) -> tuple[IntArray, IntArray]:
    """Each pair's turn among the `paired` detections, and each turn's place in the `ranking`."""
    is_paired = np.zeros(detections, bool)
    is_paired[paired] = True
    places = np.flatnonzero(is_paired.take(ranking))
    turns = np.empty(detections, np.int32)
    turns[ranking.take(places)] = np.arange(len(places))
    return turns.take(paired).astype(np.int64), places


def _lanes_won(queue: Pairs, lanes: Lanes) -> Array:
    """`(words, P)`, for pairs in the order in which they are tried."""
    nearby = slice(queue.object.min(initial=len(lanes.reusable)), queue.object.max(initial=0) + 1)
    wanted, reusable = lanes.wanted[:, nearby], lanes.reusable[nearby]
    detection, target = prefix_sums(changes(queue.detection))[1:] - 1, queue.object - nearby.start
    levels = len(lanes.thresholds)
    band, level = np.divmod(np.arange(len(wanted) * levels), levels)
    passed = sum((queue.iou >= min(t, HIGHEST_THRESHOLD) for t in lanes.thresholds), np.int16(0))

    words = []
    for first in range(0, len(band), _LANES_PER_WORD):
        word = slice(first, first + _LANES_PER_WORD)
        open_lanes = _pack(level[word] < np.arange(levels + 1)[:, None]).take(passed)
        band_lanes = _pack(band[word] == np.arange(len(wanted))[:, None])
        real = np.bitwise_or.reduce(wanted * band_lanes[:, None]).take(target)
        busy = np.zeros(len(detection), _WORD)
        hit = _settle(detection, target, open_lanes & real, busy, reusable)
        words.append(hit | _settle(detection, target, open_lanes & ~real, busy, reusable))
    return np.stack(words)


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
        left = left.take(alive)
        rows, detection, target = (each.take(alive) for each in (front, detection, target))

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
