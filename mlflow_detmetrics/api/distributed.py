"""Gathers an epoch's batches from the processes of `torch.distributed`."""

import sys
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from ..data.batch import Batch
from ..data.epoch import concatenate, select_images

Share = TypeVar("Share")


def rank() -> int:
    """This process's rank; 0 outside distributed training."""
    return group.get_rank() if (group := _group()) else 0


def gather(share: Share) -> list[Share]:
    """Every rank's `share`, by rank. All ranks must call it."""
    if not (group := _group()):
        return [share]
    shares = [share] * group.get_world_size()
    group.all_gather_object(shares, share)
    return shares


def in_sampler_order(shards: Sequence[Sequence[Batch]], dataset_size: int | None) -> list[Batch]:
    """The ranks' batches, without the images that a sampler added to make the ranks equal.

    Images with ids need nothing here. The others are put back in the order in which
    `DistributedSampler` deals them, which leaves its padding, a repeat of the first few, last.
    """
    batches = [batch for shard in shards for batch in shard]
    if len(shards) == 1 or not batches or batches[0].image_ids[0] is not None:
        return batches
    sizes = [sum(len(batch.image_ids) for batch in shard) for shard in shards]
    turns = np.concatenate([np.arange(size) for size in sizes])
    whole = select_images(concatenate(batches), np.argsort(turns, kind="stable"))
    if dataset_size is None:
        most = len(shards) - 1 if len(set(sizes)) == 1 else 0
        padding = next((n for n in range(most, 0, -1) if _ends_as_it_begins(whole, n)), 0)
        dataset_size = len(turns) - padding
    return [select_images(whole, np.arange(min(dataset_size, len(turns))))]


def _ends_as_it_begins(whole: Batch, images: int) -> bool:
    """Whether the last `images` have the very objects of the first, and about their scores."""
    first = select_images(whole, np.arange(images))
    last = select_images(whole, np.arange(-images, 0) + len(whole.image_ids))
    if first.objects is None or last.objects is None or first.objects.counts != last.objects.counts:
        return False
    objects = [
        (first.objects.columns[key], last.objects.columns[key]) for key in ("boxes", "labels")
    ]
    scores = [np.sort(side.detections.columns["scores"]) for side in (first, last)]
    # Another batch can pad an image otherwise, which moves its scores a little.
    alike = len(scores[0]) == len(scores[1]) and np.allclose(
        scores[0], scores[1], atol=0.02, equal_nan=True
    )
    is_fractional = bool((objects[0][0] % 1).any())  # Too specific to recur by chance.
    return all(np.array_equal(*pair) for pair in objects) and (alike or is_fractional)


def _group() -> Any:
    group = sys.modules.get("torch.distributed")
    is_running = group is not None and group.is_available() and group.is_initialized()
    return group if is_running else None
