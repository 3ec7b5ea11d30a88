"""Spreads independent numpy work over a few cores."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np

from . import Array

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

CHUNK_ROWS = 1 << 16  # Temporaries of this length stay in cache, and are reused without faults.
_MOST_THREADS = min(os.cpu_count() or 1, 4)  # More only queue for the interpreter lock.


def thread_map(work: Callable[[Item], Outcome], items: Iterable[Item], rows: int) -> list[Outcome]:
    """`map`, on threads where the job's `rows` are enough to pay for them.

    The pool takes items from the front, and this thread from the back, so it never waits for a
    pool that is busy. Of several errors, that of the first item is raised.
    """
    if rows < 2 * CHUNK_ROWS or not _may_use_threads():
        return list(map(work, items))
    jobs = [partial(work, item) for item in items]
    futures = list(map(_pool(os.getpid()).submit, jobs))
    try:
        for at in reversed(range(len(jobs))):
            if futures[at].cancel():
                futures[at] = _done_here(jobs[at])
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()


def in_chunks(fill: Callable[[slice], None], rows: int) -> None:
    """Call `fill` on slices that cover `rows`, so that none of its temporaries is large."""
    thread_map(fill, (slice(at, at + CHUNK_ROWS) for at in range(0, rows, CHUNK_ROWS)), rows)


def as_columns(rows: Array, dtype: type | None = None) -> Array:
    """A transposed copy. `(N, M)` -> `(M, N)`."""
    columns = np.empty(rows.shape[::-1], dtype or rows.dtype)
    in_chunks(lambda chunk: np.copyto(columns[:, chunk], rows[chunk].T), len(rows))
    return columns


def side_by_side(
    first: Callable[[], Item], second: Callable[[], Outcome], rows: int
) -> tuple[Item, Outcome]:
    """The outcomes of two independent jobs. `second` is the one that may start more."""
    jobs: list[Callable[[], Any]] = [first, second]
    one, other = thread_map(lambda job: job(), jobs, rows)
    return one, other


def _may_use_threads() -> bool:
    """Background work keeps to one core, and at exit no thread can be started."""
    main = threading.main_thread()
    return _MOST_THREADS > 1 and threading.current_thread() is main and main.is_alive()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Kept, since new threads take milliseconds to find a free core. A fork needs its own."""
    return ThreadPoolExecutor(_MOST_THREADS - 1, "detmetrics")


def _done_here(job: Callable[[], Outcome]) -> "Future[Outcome]":
    future: Future[Outcome] = Future()
    try:
        future.set_result(job())
    except Exception as error:
        future.set_exception(error)
    return future
