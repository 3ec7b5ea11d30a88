"""The runs that this process is logging to, until they are finished or it exits."""

import atexit
import concurrent.futures.thread  # Its exit handler must be registered before ours.
import multiprocessing
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from .address import Address
from .background import after_fork
from .exiting import status_at_exit
from .run_logger import RunLogger

_MOST_OPEN_RUNS = 16  # Each holds its last results, and a sweep may never call `finish`.


class OpenRuns:
    """A logger for each run. A forked child starts with none: its parent finishes those."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[Address, RunLogger] = {}
        self._sending: list[RunLogger] = []  # Closed, but MLflow does not have everything yet.
        self._finished_ids: set[str | None] = set()

    def all(self) -> list[RunLogger]:
        return list(self._open.values())

    def find(self, address: Address) -> RunLogger | None:
        """A run that we started is also found by its id."""
        by_id = (each for each in self.all() if address.run_id == each.address.run_id is not None)
        return self._open.get(address) or next(by_id, None)

    def was_finished(self, address: Address) -> bool:
        return address.run_id is not None and address.run_id in self._finished_ids

    @contextmanager
    def logger(self, address: Address) -> Iterator[RunLogger]:
        """The run's logger, opened if need be. No other thread can close it meanwhile."""
        while True:
            logger = self._opened(address)
            with logger.lock:
                if not logger.is_closed:
                    yield logger
                    break
        if len(self._open) > _MOST_OPEN_RUNS:
            self._close(self.all()[0], "FINISHED")

    def finish(self, loggers: Iterable[RunLogger], status: str) -> None:
        """Close them all before waiting for any, so that one slow run does not hold up the rest."""
        for logger in (loggers := list(loggers)):
            self._close(logger, status)
        for logger in loggers:
            logger.uploader.wait_until_closed()
            self._finished_ids.add(logger.address.run_id)

    def flush(self, address: Address) -> None:
        """Before a run is read: wait for whatever this process still has to send to it."""
        for each in self._sending:
            if each.address.run_id == address.run_id and not each.uploader.is_idle:
                each.uploader.flush()
        if logger := self.find(address):
            logger.flush()

    def finish_at_exit(self, *, is_early: bool = False) -> None:
        """`is_early`: the main thread has ended, and Python has yet to wait for the others."""
        goes_on = [each for each in self.all() if is_early and any(map(_goes_on, each.threads))]
        evicted = [each for each in self._sending if each.address.run_id not in self._finished_ids]
        self.finish(
            [*evicted, *(each for each in self.all() if each not in goes_on)], status_at_exit()
        )
        for logger in goes_on:
            logger.flush()

    def _opened(self, address: Address) -> RunLogger:
        with self._lock:
            logger = self.find(address) or RunLogger(address)
            key = next((key for key, each in self._open.items() if each is logger), address)
            self._open.pop(key, None)
            self._open[key] = logger  # The most recently used is the last.
            return logger

    def _close(self, logger: RunLogger, status: str) -> None:
        with self._lock:
            self._open = {key: each for key, each in self._open.items() if each is not logger}
        logger.close(status)
        with self._lock:
            others = (each for each in self._sending if each is not logger)
            self._sending = [*(each for each in others if not each.uploader.is_idle), logger]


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
