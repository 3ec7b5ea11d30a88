"""The runs that this process is logging to, until they are finished or it exits."""

import atexit
import concurrent.futures.thread  # Its exit handler must be registered before ours.
import multiprocessing
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from weakref import WeakSet

from .background import Worker, after_fork
from .client.address import Address
from .delivery.neighbours import has_leftovers
from .delivery.spool import spool_folder
from .exiting import status_at_exit
from .instructions import sync_command
from .run_logger import RunLogger

# Each open run holds its last results, and a sweep may never call `finish`.
_MOST_OPEN_RUNS = 16


class OpenRuns:
    """A logger for each run. A forked child starts with none: its parent finishes those."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[RunLogger, Address] = {}  # The most recently used is the last.
        self._closing: list[RunLogger] = []  # No longer open, but MLflow may lack something.
        self._closer = Worker("closer", self._close_all)
        self._finished_ids: set[str | None] = set()
        self._evicted_ids: set[str | None] = set()
        self._awaited: WeakSet[RunLogger] = WeakSet()
        self._room, self._has_logged = _MOST_OPEN_RUNS, False

    def all(self) -> list[RunLogger]:
        return list(self._open)

    def of_run(self, run_id: str | None) -> list[RunLogger]:
        """The loggers that have work left for a run, open or not."""
        return [e for e in (*self._closing, *self.all()) if run_id and e.address.run_id == run_id]

    def was_finished(self, run_id: str | None) -> bool:
        return run_id is not None and run_id in self._finished_ids

    @contextmanager
    def logger(self, address: Address) -> Iterator[RunLogger]:
        """The run's logger, opened if need be. No other thread can close it meanwhile."""
        while True:
            logger = self._opened(address)
            with logger.lock:
                if not logger.is_closed:
                    yield logger
                    break
        self._make_room()

    def finish(self, loggers: Iterable[RunLogger], status: str) -> None:
        """Close them all before waiting for any, so that one slow run does not hold up the rest."""
        for logger in (loggers := list(loggers)):
            logger.close(status)
            self._retire(logger)
        for logger in loggers:
            if logger not in self._awaited:
                logger.wait_until_closed()
            self._awaited.add(logger)
            self._finished_ids.add(logger.address.run_id)

    def flush(self, run_id: str | None) -> None:
        """Before a run is read: wait for whatever this process still has to send to it."""
        for logger in self.of_run(run_id):
            if logger not in self._open:
                logger.close()
            logger.flush()

    def finish_at_exit(self, *, is_early: bool = False) -> None:
        """`is_early`: the main thread has ended, and Python has yet to wait for the others."""
        goes_on = [each for each in self.all() if is_early and any(map(_goes_on, each.threads))]
        ending = [each for each in (*self._closing, *self.all()) if each not in goes_on]
        self.finish(ending, status_at_exit())
        for logger in goes_on:
            logger.flush()

    def _opened(self, address: Address) -> RunLogger:
        with self._lock:
            found = (
                each for each, key in self._open.items() if key == address or each.is_for(address)
            )
            if (logger := next((each for each in found if not each.is_closed), None)) is None:
                self._mention_leftovers()
                # A run that comes back shows that the job takes turns among more than we had kept.
                self._room += address.run_id in self._evicted_ids
                self._evicted_ids.discard(address.run_id)
                logger = RunLogger(address)
            self._open[logger] = self._open.pop(logger, address)
            return logger

    def _mention_leftovers(self) -> None:
        """A job that is killed cannot say so itself."""
        if not self._has_logged and has_leftovers(spool := spool_folder()):
            advice = f"Run `{sync_command(spool)}`."
            print(f"An earlier job left data that MLflow does not have. {advice}", file=sys.stderr)
        self._has_logged = True

    def _make_room(self) -> None:
        """Close the least recently used runs, on another thread unless that falls behind."""
        others = [each for each in self.all() if not each.ends_run]
        for logger in others[: max(len(others) - self._room, 0)]:
            self._evicted_ids.add(logger.address.run_id)
            self._retire(logger)
            self._closer.wake()
        for logger in [each for each in self._closing if not each.is_closed][:-_MOST_OPEN_RUNS]:
            logger.close()

    def _close_all(self) -> None:
        for logger in self._closing:
            logger.close()

    def _retire(self, logger: RunLogger) -> None:
        with self._lock:
            if self._open.pop(logger, None):
                self._closing = [*(each for each in self._closing if not each.is_done), logger]


def _goes_on(thread: threading.Thread) -> bool:
    """Whether it may log again before `atexit`, which `multiprocessing`'s children can skip."""
    is_pooled = thread in concurrent.futures.thread._threads_queues
    is_awaited = thread.is_alive() and not thread.daemon and thread is not threading.main_thread()
    return is_awaited and not is_pooled and multiprocessing.parent_process() is None


open_runs = OpenRuns()
after_fork(open_runs.reset)
# The first runs while thread pools still take work, which uploads to cloud storage need, and in
# `multiprocessing` children. It cannot be set by a thread that has outlived the main one.
with suppress(RuntimeError):
    threading._register_atexit(open_runs.finish_at_exit, is_early=True)  # type: ignore[attr-defined]
atexit.register(open_runs.finish_at_exit)
