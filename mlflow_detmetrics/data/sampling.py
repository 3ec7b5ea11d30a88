"""Finds the images that a sampler has added to give all processes as many, where there are no ids.

Such padding comes last, and repeats the start of the data set. Predictions are never consulted,
since a model's output for one image varies with the batch.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import Literal, NamedTuple

import numpy as np

from ..errors import InputError, counted, quote
from .arrays import IntArray, prefix_sums
from .repeats import same_objects
from .rows import Batch, Rows

Shares = Sequence[Sequence[Batch]]
Turns = Literal["images", "batches", "shards"]

_LARGEST_BATCH = 512  # What is larger is a whole epoch's output, given at once.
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
    return len(shares) * (1 if sampling.turns == "images" else min(largest, _LARGEST_BATCH)) - 1


def unpadded(whole: Batch, shares: Shares, sampling: Sampling) -> tuple[IntArray, list[str]]:
    """The positions of the data set's own images in `whole`, and notes."""
    assert whole.objects is not None
    size, sizes = sampling.dataset_size, _sizes(shares)
    if size is not None and size < sum(sizes):
        return _cut_to(size, whole.objects, shares, sampling.turns), []
    if size is None and len(sizes) > 1 and len(set(sizes)) == 1:
        return _by_targets(whole, whole.objects, shares, sampling.turns)
    return dealt_order(shares, sampling.turns), []


def _cut_to(size: int, objects: Rows, shares: Shares, likeliest: Turns) -> IntArray:
    for turns in _tried(likeliest):
        if _starts_over(objects, order := dealt_order(shares, turns), size):
            return order[:size]
    # Shards can be merged in any order. Padding still ends one, and repeats the start of one.
    offsets = np.unique(prefix_sums(np.array(_sizes(shares))))
    firsts, lasts = (each.ravel() for each in np.meshgrid(offsets[:-1], offsets[1:] - 1))
    is_later = (lasts > firsts) | ~np.isin(lasts, firsts)
    padding = np.unique(lasts[is_later & same_objects(objects, lasts, firsts)])
    if offsets[-1] - len(padding) == size:
        return np.delete(np.arange(offsets[-1]), padding)
    raise InputError(
        f"{offsets[-1]:,} images came, for a data set of {size:,}, and the targets do not show "
        "which are a sampler's repeats. Check dataset_size, or give each image an image_id."
    )


def _by_targets(
    whole: Batch, objects: Rows, shares: Shares, likeliest: Turns
) -> tuple[IntArray, list[str]]:
    """Without the data set's size, an end that repeats the start is padding if it is no chance."""
    is_merged = likeliest == "shards"
    tried: list[Turns] = ["images"] if is_merged else _tried(likeliest)
    doubtful = np.empty(0, np.int64)
    for turns in tried:
        order = dealt_order(shares, turns)
        sizes = np.arange(
            max(len(order) - most_padding(shares, Sampling(None, turns)), 1), len(order)
        )
        if turns == "shards":  # Without a sampler, each process has had the whole data set.
            sizes = np.append(len(order) // len(shares), sizes)
        sizes = sizes[same_objects(objects, order[sizes], order[:1].repeat(len(sizes)))]
        size = next((n for n in sizes.tolist() if _starts_over(objects, order, n)), None)
        if size is not None and _is_unique_start(objects, order[:size], len(order) - size):
            return order[:size], []
        if size is not None and turns == tried[0]:
            doubtful = order[size:]
    if not len(doubtful):
        return dealt_order(shares, likeliest), []
    doubt = (
        f"The targets cannot tell whether {counted(len(doubtful), 'image')} at the end "
        "should be left out as a sampler's repeats of the first"
    )
    is_blank = not any(objects.counts[at] or whole.detections.counts[at] for at in doubtful)
    if is_blank or is_merged:  # It changes no number; or there is no sign of a sampler.
        return dealt_order(shares, likeliest), [f"{doubt}, so all were counted. {_CURE}"]
    raise InputError(f"{doubt}. {_CURE}")


def _starts_over(objects: Rows, order: IntArray, size: int) -> bool:
    """Whether the images after the first `size` repeat those from the start."""
    return _is_repeat(objects, order[size:], order[: len(order) - size])


def _is_unique_start(objects: Rows, images: IntArray, length: int) -> bool:
    """Whether the first `length` images have objects, and nowhere else follow each other so."""
    start = images[:length]
    filled = np.flatnonzero(np.take(objects.counts, start))
    if not len(filled) or len(images) == 1:
        return False
    anchor = filled[0]
    twins = np.flatnonzero(same_objects(objects, images, start[[anchor]].repeat(len(images))))
    elsewhere = (np.roll(images, anchor - at)[: len(start)] for at in twins if at != anchor)
    return not any(_is_repeat(objects, run, start) for run in elsewhere)


def _is_repeat(objects: Rows, later: IntArray, earlier: IntArray) -> bool:
    counts = objects.counts
    pairs = zip(later.tolist(), earlier.tolist(), strict=True)
    return all(counts[a] == counts[b] for a, b in pairs) and bool(
        same_objects(objects, later, earlier).all()
    )


def _tried(likeliest: Turns) -> list[Turns]:
    every: list[Turns] = ["images", "batches", "shards"]
    return sorted(every, key=lambda turns: turns != likeliest)


def _sizes(shares: Shares) -> list[int]:
    return [sum(len(batch.image_ids) for batch in share) for share in shares]
