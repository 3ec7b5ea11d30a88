"""What is keeping a queue from MLflow, told to the user once for each cause."""

import logging
import re
import sys
from collections.abc import Sequence

from ..address import public_uri
from ..failures import NO_ANSWER
from ..ui import sync_command
from .lane import Lane
from .spool import Queue

_FILE_NAME = re.compile(r"\S*[/\\]\S*")  # One cause comes back under the name of each file.

_logger = logging.getLogger(__name__)


class Status:
    """Warns as things happen, unless it `is_quiet`: a command reports the outcome itself.

    Attributes:
        losses: What waiting will not bring into MLflow.
    """

    def __init__(self, queue: Queue, lanes: Sequence[Lane], *, is_quiet: bool) -> None:
        self.losses: list[str] = []
        self._queue, self._lanes, self._is_quiet = queue, lanes, is_quiet
        self._said: set[str] = set()

    @property
    def obstacles(self) -> list[str]:
        """Why the queue is not empty: a sentence for each cause."""
        refusals = (why for lane in self._lanes for why in list(lane.refused.values()))
        troubles = [lane.trouble for lane in self._lanes if lane.trouble]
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

    def report_silence(self, lane: Lane) -> None:
        store = public_uri(self._queue.address.tracking_uri)
        fault = "cannot be reached" if lane is self._lanes[0] else "takes no files"
        self.report_trouble(lane, f"MLflow at {store} {fault} ({NO_ANSWER}).", hanging=True)

    def report_trouble(self, lane: Lane, cause: str, *, hanging: bool) -> None:
        is_known = any(each.trouble for each in self._lanes)
        lane.trouble, lane.is_hanging = cause, hanging
        if not (is_known or self._is_quiet):
            _logger.warning("%s %s", cause, self._advice())

    def report_recovery(self, lane: Lane) -> None:
        had_trouble, lane.trouble = lane.trouble, None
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
