"""A thread that uploads one share of a queue, and how it is getting on."""

import time
from collections.abc import Callable

from ..background import Worker

PATIENCE = 11.0  # Seconds without a sign of life after which waiting ends.
RETRY_PAUSE = 3.0
_LONGEST_PAUSE = 600.0


class UploadThread:
    """Keeps track of a thread's trouble, its refused uploads, and when to try those again.

    Attributes:
        trouble: Why nothing can be sent at present.
        is_hanging: The trouble is a store that keeps us waiting, and not one that is plainly down.
        refused: Why each of these uploads failed while the run could be reached. They are in the
            order in which they were last tried.
    """

    def __init__(self, name: str, send_round: Callable[["UploadThread"], float | None]) -> None:
        self.name, self.worker = name, Worker(name, lambda: send_round(self))
        self.trouble: str | None = None
        self.is_hanging = self.has_sent = False
        self.refused: dict[str, str] = {}
        self.retry_at = self.overdue_at = 0.0
        self._pause = RETRY_PAUSE

    def show_life(self, extra_seconds: float = 0) -> None:
        self.overdue_at = time.monotonic() + PATIENCE + extra_seconds

    def note_refusal(self, name: str, reason: str, seconds: float) -> None:
        """A refusal that took long is tried again seldom, since it holds up what follows."""
        if not self.refused:
            self._pause = RETRY_PAUSE
        self.refused.pop(name, None)
        self.refused[name] = reason
        self.retry_at = time.monotonic() + max(self._pause, 10 * seconds)

    def take_retries(self) -> list[str]:
        """The refused uploads, if it is time to try them again. The pause then doubles."""
        if not self.refused or time.monotonic() < self.retry_at:
            return []
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        self.retry_at = time.monotonic() + self._pause
        return list(self.refused)
