"""Gathers what the processes of `torch.distributed` have collected."""

import sys
from typing import Any, TypeVar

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


def _group() -> Any:
    group = sys.modules.get("torch.distributed")
    is_running = group is not None and group.is_available() and group.is_initialized()
    return group if is_running else None
