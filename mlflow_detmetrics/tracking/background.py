"""Work on other threads, which neither keeps a process alive nor breaks its forked children."""

# Their fork handlers take locks that our threads need, so ours must be registered later.
import concurrent.futures.thread  # noqa: F401
import importlib._bootstrap
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import filelock  # noqa: F401

_LONGEST_STEP = 10.0
_PAUSE_AFTER_FORK = 0.2  # A data loader forks its workers in a row, and should wait only once.


class Worker:
    """Runs a job whenever it is woken. The job returns in how many seconds to run it again."""

    def __init__(self, name: str, job: Callable[[], float | None]) -> None:
        self._name, self._job = f"detmetrics-{name}", job
        self._changed = threading.Condition()
        self._asked = self._done = 0
        self._is_running = False

    @property
    def is_idle(self) -> bool:
        return self._done >= self._asked

    def wake(self) -> int:
        """Ask for a round of the job, and return its number."""
        with self._changed:
            self._asked += 1
            number, was_running, self._is_running = self._asked, self._is_running, True
            self._changed.notify_all()
        if not was_running:
            try:
                threading.Thread(target=self._work, name=self._name, daemon=True).start()
            except RuntimeError:  # Python is exiting, and starts no more threads.
                self._work(repeats=False)
        return number

    def wait(self, deadline: Callable[[], float]) -> bool:
        """Wait for a fresh round, until a monotonic time that may move. Say whether it is done."""
        awaited = self.wake()
        with self._changed:
            while self._done < awaited and (left := deadline() - time.monotonic()) > 0:
                self._changed.wait(left)
            return self._done >= awaited

    def _work(self, *, repeats: bool = True) -> None:
        pause = None
        while True:
            with self._changed:
                if pause is not None and repeats:
                    self._changed.wait_for(lambda: not self.is_idle, pause)
                elif self.is_idle:
                    self._is_running = False
                    return
                number = self._asked
            pause = self._job()
            with self._changed:
                self._done = number
                self._changed.notify_all()


class _Forks:
    """Lets a fork wait for the steps that are under way on other threads.

    A child has only the thread that forked. An import, a drawing or an SQLite transaction that
    another thread had begun would stay locked in it for good.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._deadlines: dict[int, float] = {}
        self._resume_at = 0.0

    @contextmanager
    def held_off(self, seconds: float = _LONGEST_STEP) -> Iterator[None]:
        """A step that forks wait for, but for no more than its first `seconds`."""
        if (thread := threading.get_ident()) in self._deadlines:
            yield
            return
        with self._changed:
            while (left := self._resume_at - time.monotonic()) > 0:
                self._changed.wait(min(left, _PAUSE_AFTER_FORK))
            self._deadlines[thread] = time.monotonic() + seconds
        try:
            yield
        finally:
            with self._changed:
                self._deadlines.pop(thread, None)
                self._changed.notify_all()

    def before(self) -> None:
        with self._changed:
            self._resume_at = math.inf
            while (left := self._latest_deadline() - time.monotonic()) > 0:
                self._changed.wait(left)

    def after(self) -> None:
        self._resume_at = time.monotonic() + _PAUSE_AFTER_FORK

    def _latest_deadline(self) -> float:
        own = threading.get_ident()
        return max((at for thread, at in self._deadlines.items() if thread != own), default=0)


def _drop_orphaned_import_locks() -> None:
    """MLflow tries to import optional packages with every request, which no fork waits for."""
    locks = getattr(importlib._bootstrap, "_module_locks", {})
    for name, reference in list(locks.items()):
        if getattr(reference(), "owner", None) != threading.get_ident():
            locks.pop(name, None)


_forks = _Forks()
without_forks = _forks.held_off


def after_fork(reset: Callable[[], object]) -> None:
    """Have `reset` called in every forked child."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_forks.before, after_in_parent=_forks.after, after_in_child=_forks.reset
    )
    after_fork(_drop_orphaned_import_locks)
