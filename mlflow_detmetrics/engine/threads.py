"""Spreads independent numpy work over a few cores."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

CHUNK_ROWS = 1 << 16  # Temporaries of this length stay in cache, and are reused without faults.
_MOST_THREADS = 4  # More only queue for the interpreter lock.


def thread_map(work: Callable[[Item], Outcome], items: Iterable[Item], rows: int) -> list[Outcome]:
    """`map`, on threads where the job's `rows` are enough to pay for them.

    Background work keeps to one core, and at exit no thread can be started.
    """
    main = threading.main_thread()
    threads = min(_MOST_THREADS, os.cpu_count() or 1, rows // CHUNK_ROWS)
    if threads < 2 or threading.current_thread() is not main or not main.is_alive():
        return list(map(work, items))
    with ThreadPoolExecutor(threads, "detmetrics") as pool:
        return list(pool.map(work, items))
