"""Orders detections by falling score."""

import numpy as np

from ..arrays import (
    Array,
    FloatArray,
    IntArray,
    batches,
    changes,
    expand_ranges,
    group_starts,
    order_by,
)
from ..arrays.threads import CHUNK_ROWS, in_chunks, thread_map
from ..data import Predictions


def order_by_score(groups: IntArray, scores: FloatArray) -> IntArray:
    """Rows by rising group, then falling score, then position. `(N,)`, `(N,)` -> `(N,)`.

    All three are packed into one integer, because numpy sorts values with vector instructions,
    many times faster than `lexsort`. A score keeps as many of its leading bits as fit.
    """
    row_bits = len(scores).bit_length()
    score_bits = 63 - row_bits - int(groups.max(initial=0)).bit_length()
    packed, exact = _leading_bits(_falling_integers(scores), score_bits)

    def pack(rows: slice) -> None:
        part = packed[rows]
        part |= groups[rows] << score_bits
        part <<= row_bits
        part |= np.arange(rows.start, rows.start + len(part))

    in_chunks(pack, len(scores))
    packed.sort()
    keys = None if exact else packed >> row_bits
    packed &= (1 << row_bits) - 1
    if keys is not None:
        _repair_ties(packed, keys, scores)
    return packed


def ranks_in_groups(groups: IntArray, scores: FloatArray) -> IntArray:
    """How many rows of its group come before each row, by score. `(N,)`, `(N,)` -> `(N,)`."""
    return _ranks(groups, order_by_score(groups, scores))


def _ranks(groups: IntArray, order: IntArray) -> IntArray:
    starts = group_starts(groups.take(order))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - starts.repeat(np.diff(starts, append=len(order)))
    return ranks


def ranks_in_images(predictions: Predictions, *, by_class: bool) -> Array:
    """Each detection's rank among those of its image, or of its image and class. `(N,)`."""
    offsets = predictions.image_offsets
    ranks = np.empty(len(predictions), np.int32)

    def rank_chunk(images: slice) -> None:
        rows = slice(offsets[images.start], offsets[images.stop])
        groups = predictions.groups(images, by_class=by_class)
        image, scores = predictions.image[rows], predictions.scores[rows]
        # Most detectors give an image's detections by falling score already.
        is_sorted = ((scores[1:] <= scores[:-1]) | changes(image)[1:]).all()
        order = order_by(groups) if is_sorted else order_by_score(groups, scores)
        ranks[rows] = _ranks(groups, order)

    thread_map(rank_chunk, batches(offsets, CHUNK_ROWS), len(predictions))
    return ranks


def _falling_integers(scores: FloatArray) -> Array:
    """Unsigned integers from 0 that rise as the scores fall, and tie where they tie."""
    bits = scores.view(np.int64)
    if bits.min(initial=0) < 0:  # A float is a sign and a magnitude.
        bits = np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)
    return (bits.max(initial=np.iinfo(np.int64).min) - bits).view(np.uint64)


def _leading_bits(values: Array, bits: int) -> tuple[IntArray, bool]:
    """`values` cut down to `bits`, in place, and whether only zeros were cut."""
    used = int(np.bitwise_or.reduce(values))
    excess = max(used.bit_length() - bits, 0)
    values >>= np.uint64(excess)
    return values.view(np.int64), used % (1 << excess) == 0


def _repair_ties(order: IntArray, keys: IntArray, scores: FloatArray) -> None:
    """Sort again, by the whole score, those runs of equal `keys` that are out of order."""
    tied = np.flatnonzero(keys[1:] == keys[:-1])
    inverted = tied[scores.take(order.take(tied)) < scores.take(order.take(tied + 1))]
    runs = np.unique(keys.take(inverted))
    starts = np.searchsorted(keys, runs)
    slots = expand_ranges(starts, np.searchsorted(keys, runs, side="right") - starts)
    rows = order.take(slots)
    order[slots] = rows.take(np.lexsort((-scores.take(rows), keys.take(slots))))
