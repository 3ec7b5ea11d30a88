"""What is keeping a queue from MLflow, told to the user once for each cause."""

import logging
import re
import sys
from collections.abc import Sequence

from ..client.address import public_uri
from ..client.failures import NO_ANSWER
from ..instructions import sync_command
from .spool import Queue
from .threads import UploadThread

_FILE_NAME = re.compile(r"\S*[/\\]\S*")  # One cause comes back under the name of each file.

_logger = logging.getLogger(__name__)


class Status:
    """Warns as things happen, unless it `is_quiet`: a command reports the outcome itself.

    Attributes:
        losses: What waiting will not bring into MLflow.
    """

    def __init__(self, queue: Queue, threads: Sequence[UploadThread], *, is_quiet: bool) -> None:
        self.losses: list[str] = []
        self._queue, self._threads, self._is_quiet = queue, threads, is_quiet
        self._said: set[str] = set()

    @property
    def obstacles(self) -> list[str]:
        """Why the queue is not empty: a sentence for each cause."""
        refusals = (why for thread in self._threads for why in list(thread.refused.values()))
        troubles = [thread.trouble for thread in self._threads if thread.trouble]
        return troubles[:1] or list({_FILE_NAME.sub("", why): why for why in refusals}.values())

    @property
    def problem(self) -> str | None:
        """Why something that was logged is not in MLflow, and what to do."""
        advice = [self._advice()] if self.obstacles else []
        return " ".join([*self.losses, *self.obstacles, *advice]) or None

    def warn(self, message: str) -> bool:
        """Whether the cause is a new one."""
        if is_new := (cause := _FILE_NAME.sub("", message)) not in self._said:
            self._said.add(cause)
            if not self._is_quiet:
                _logger.warning("%s", message)
        return is_new

    def report_loss(self, message: str) -> None:
        if self.warn(message):
            self.losses.append(message)

    def report_refusal(self, reason: str) -> None:
        self.warn(f"{reason} {self._advice()}")

    def report_silence(self, thread: UploadThread) -> None:
        store = public_uri(self._queue.address.tracking_uri)
        fault = "cannot be reached" if thread is self._threads[0] else "takes no files"
        self.report_trouble(thread, f"MLflow at {store} {fault} ({NO_ANSWER}).", hanging=True)

    def report_trouble(self, thread: UploadThread, cause: str, *, hanging: bool) -> None:
        is_known = any(each.trouble for each in self._threads)
        thread.trouble, thread.is_hanging = cause, hanging
        if not (is_known or self._is_quiet):
            _logger.warning("%s %s", cause, self._advice())

    def report_recovery(self, thread: UploadThread) -> None:
        had_trouble, thread.trouble = thread.trouble, None
        if had_trouble and not (self._is_quiet or self.problem):
            print("MLflow is back, and has everything that was waiting.", file=sys.stderr)

    def _advice(self) -> str:
        queue = self._queue
        if not queue.is_on_disk:
            return (
                f"The spool cannot be written ({queue.disk_fault}), so what is waiting is lost "
                "when this process ends."
            )
        command = sync_command(queue.folder.parent)
        return f"What is waiting is kept in {queue.folder}. If it is left there, run `{command}`."
