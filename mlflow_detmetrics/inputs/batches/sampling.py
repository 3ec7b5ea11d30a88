"""Finds the images that a sampler has added to give all processes as many, where there are no ids.

Such padding comes last, and repeats the start of the data set. Only the targets can show it,
since a model's output for one image varies with the batch.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import Literal, NamedTuple

import numpy as np

from ...arrays import IntArray, prefix_sums
from ...errors import InputError, counted, quote
from .repeats import same_objects
from .rows import Batch, Rows

Shares = Sequence[Sequence[Batch]]
Turns = Literal["images", "batches", "shards"]

_MOST_RANKS = 512  # More are a scheduler's shards, and comparing all their ends would be slow.
_LARGEST_BATCH = 512  # What is larger is a whole epoch's output, given at once.
_LONG_RUN = 3
_CURE = "Pass dataset_size=len(dataset), or give each image an image_id."


class Sampling(NamedTuple):
    """What is known of how a data set was dealt out.

    Attributes:
        turns: Processes take turns by image under `DistributedSampler`, and by batch under
            Accelerate. Shards that were merged simply follow each other.
    """

    dataset_size: int | None = None
    turns: Turns = "images"


def check_dataset_size(size: object) -> None:
    if size is not None and not (isinstance(size, Integral) and int(size) > 0):
        raise InputError(f"dataset_size is {quote(size)}. Give len(dataset).")


def dealt_order(shares: Shares, turns: Turns) -> IntArray:
    """The images' positions, with the shares laid end to end, in the order of the data set."""
    if turns == "shards":
        return np.arange(sum(_sizes(shares)))
    if turns == "images":
        rounds = [np.arange(size) for size in _sizes(shares)]
    else:
        lengths = [np.array([len(batch.image_ids) for batch in share], int) for share in shares]
        rounds = [np.arange(len(each)).repeat(each) for each in lengths]
    return np.argsort(np.concatenate(rounds), kind="stable")


def most_padding(shares: Shares, sampling: Sampling) -> int:
    """How many images a sampler can have added."""
    if sampling.dataset_size is not None:
        return max(sum(_sizes(shares)) - sampling.dataset_size, 0)
    largest = max(len(batch.image_ids) for share in shares for batch in share)
    return len(shares) * (min(largest, _LARGEST_BATCH) if sampling.turns == "batches" else 1) - 1


def unpadded(whole: Batch, shares: Shares, sampling: Sampling) -> tuple[IntArray, list[str]]:
    """The positions of the data set's own images in `whole`, and notes."""
    assert whole.objects is not None
    size, sizes = sampling.dataset_size, _sizes(shares)
    if size is not None and size < sum(sizes):
        return _cut_to(size, whole.objects, shares, sampling.turns), []
    may_be_ranks = sampling.turns != "shards" or len(sizes) <= _MOST_RANKS
    if size is None and may_be_ranks and len(sizes) > 1 and len(set(sizes)) == 1:
        return _by_targets(whole, whole.objects, shares, sampling.turns)
    return dealt_order(shares, sampling.turns), []


def _cut_to(size: int, objects: Rows, shares: Shares, likeliest: Turns) -> IntArray:
    total = sum(_sizes(shares))
    is_one_round = total - size < len(shares)  # As all that `DistributedSampler` adds is.
    if likeliest == "shards" and is_one_round:
        ends = _ends_like_starts(objects, shares)
        if len(ends) == total - size:
            return np.setdiff1d(dealt_order(shares, "images"), ends, assume_unique=True)
    for turns in _tried(likeliest):
        order = dealt_order(shares, turns)
        if (is_one_round or turns != "images") and _starts_over(objects, order, size):
            return order[:size]
    raise InputError(
        f"{total:,} images came, for a data set of {size:,}, and the targets do not show which "
        "are a sampler's repeats. Check dataset_size, or give each image an image_id."
    )


def _by_targets(
    whole: Batch, objects: Rows, shares: Shares, likeliest: Turns
) -> tuple[IntArray, list[str]]:
    """Without the data set's size, an end that repeats the start is padding if it is no chance."""
    everything, filled = dealt_order(shares, likeliest), np.array(objects.counts) > 0
    first, *others = _best_readings(objects, shares, likeliest)
    is_likeliest = np.array_equal(first, dealt_order(shares, _tried(likeliest)[0])[: len(first)])
    if _is_no_chance(objects, first, len(everything) - len(first), is_likeliest=is_likeliest):
        if rivals := [odd for kept in others if len(odd := np.setxor1d(first, kept))]:
            raise InputError(f"{_doubt(rivals[0])}. {_CURE}")
        return first, []
    if likeliest == "shards":  # Nothing says that a sampler was at work, unless a few images recur.
        doubtful = _ends_like_starts(objects, shares)
        matters = any(_count(objects, at) == 2 < len(filled) for at in doubtful[filled[doubtful]])
    elif len(first) < len(everything):
        doubtful = np.setdiff1d(everything, min([first, *others], key=len))
        matters = any(filled[at] or whole.detections.counts[at] for at in doubtful)
    else:  # Background fits many readings, so only the likeliest raises a doubt.
        return everything, []
    if matters:
        raise InputError(f"{_doubt(doubtful)}. {_CURE}")
    return everything, [f"{_doubt(doubtful)}, so all were counted. {_CURE}"] * bool(len(doubtful))


def _best_readings(objects: Rows, shares: Shares, likeliest: Turns) -> list[IntArray]:
    """The data set under each way of dealing that explains the most repeated objects."""
    # Shards that are alike as wholes may be just that, such as two models' output.
    tried = _tried(likeliest)[: min(len(shares[0]), 2) if likeliest == "shards" else None]
    readings = [_without_repeated_end(objects, shares, turns) for turns in tried]
    left = [np.count_nonzero(np.take(objects.counts, kept)) for kept in readings]
    return [kept for kept, count in zip(readings, left, strict=True) if count == min(left)]


def _doubt(images: IntArray) -> str:
    count = counted(len(images), "image")
    return f"The targets cannot tell whether to leave out {count} as a sampler's repeats"


def _ends_like_starts(objects: Rows, shares: Shares) -> IntArray:
    """In whatever order shards are merged, padding ends one and repeats the start of another."""
    offsets = prefix_sums(np.array(_sizes(shares[:_MOST_RANKS])))
    firsts, lasts = (each.ravel() for each in np.meshgrid(offsets[:-1], offsets[1:] - 1))
    is_later = (lasts > firsts) | ~np.isin(lasts, offsets)
    return np.unique(lasts[is_later & same_objects(objects, lasts, firsts)])


def _without_repeated_end(objects: Rows, shares: Shares, turns: Turns) -> IntArray:
    """The images in this order, less the longest end that a sampler can have repeated."""
    order = dealt_order(shares, turns)
    total, lengths = len(order), {len(batch.image_ids) for share in shares for batch in share}
    by_batch = turns != "images" and len(lengths) == 1  # Such a sampler fills every batch.
    most = most_padding(shares, Sampling(None, "batches" if by_batch else "images"))
    sizes = np.arange(max(total - most, 1), total if by_batch or turns != "batches" else 0)
    if turns == "shards":  # Without a sampler, each process has had the whole data set.
        sizes = np.append(total // len(shares), sizes)
    sizes = sizes[same_objects(objects, order[sizes], order[:1].repeat(len(sizes)))]
    return order[: next((n for n in sizes.tolist() if _starts_over(objects, order, n)), total)]


def _count(objects: Rows, image: int) -> int:
    """How many images have the objects of this one."""
    images = np.arange(len(objects.counts))
    return int(same_objects(objects, images, np.full_like(images, image)).sum())


def _starts_over(objects: Rows, order: IntArray, size: int) -> bool:
    """Whether the images after the first `size` repeat those from the start."""
    return _is_repeat(objects, order[size:], order[: len(order) - size])


def _is_no_chance(objects: Rows, images: IntArray, length: int, *, is_likeliest: bool) -> bool:
    """Whether a repeat of the first `length` images is unlike anything within the data set."""
    run = images[:length]
    filled = np.flatnonzero(np.take(objects.counts, run))
    if not len(filled) or len(images) == 1:
        return False
    anchor = np.full_like(images, run[filled[0]])
    twins = np.flatnonzero(same_objects(objects, images, anchor) & (images != anchor))
    if not is_likeliest:  # Some order or other fits any small set of images that recur.
        return not len(twins) and (length <= len(images) or not length % len(images))
    if len(filled) < _LONG_RUN:
        return not len(twins)
    # Where images come in a cycle, the step into the run recurs too. A sampler breaks the cycle.
    run = np.append(images[-1], run)[: len(images)]
    elsewhere = (np.roll(images, filled[0] + 1 - at)[: len(run)] for at in twins)
    return not any(_is_repeat(objects, each, run) for each in elsewhere)


def _is_repeat(objects: Rows, later: IntArray, earlier: IntArray) -> bool:
    counts = objects.counts
    pairs = zip(later.tolist(), earlier.tolist(), strict=True)
    are_as_many = all(counts[a] == counts[b] for a, b in pairs)
    return are_as_many and bool(same_objects(objects, later, earlier).all())


def _tried(likeliest: Turns) -> list[Turns]:
    if likeliest == "batches":
        return ["batches", "images", "shards"]
    return ["images", "batches", "shards"]


def _sizes(shares: Shares) -> list[int]:
    return [sum(len(batch.image_ids) for batch in share) for share in shares]
