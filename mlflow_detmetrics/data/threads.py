"""Spreads independent numpy work over a few cores."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

CHUNK_ROWS = 1 << 16  # Temporaries of this length stay in cache, and are reused without faults.
_MOST_THREADS = min(os.cpu_count() or 1, 4)  # More only queue for the interpreter lock.


def thread_map(work: Callable[[Item], Outcome], items: Iterable[Item], rows: int) -> list[Outcome]:
    """`map`, on threads where the job's `rows` are enough to pay for them."""
    if (threads := _threads_for(rows)) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(threads, "detmetrics") as pool:
        return list(pool.map(work, items))


def in_chunks(fill: Callable[[slice], None], rows: int) -> None:
    """Call `fill` on slices that cover `rows`, so that none of its temporaries is large."""
    thread_map(fill, (slice(at, at + CHUNK_ROWS) for at in range(0, rows, CHUNK_ROWS)), rows)


def side_by_side(
    first: Callable[[], Item], second: Callable[[], Outcome], rows: int
) -> tuple[Item, Outcome]:
    """The outcomes of two independent jobs. `second` stays on this thread, and may start more."""
    if _threads_for(rows) < 2:
        return first(), second()
    with ThreadPoolExecutor(1, "detmetrics") as pool:
        pending, outcome = pool.submit(first), second()
        return pending.result(), outcome


def _threads_for(rows: int) -> int:
    """Background work keeps to one core, and at exit no thread can be started."""
    main = threading.main_thread()
    if threading.current_thread() is not main or not main.is_alive():
        return 1
    return min(_MOST_THREADS, rows // CHUNK_ROWS)
