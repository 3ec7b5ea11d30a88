"""Sends what earlier processes left in the spool."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ..client.address import current_address, with_known_credentials
from ..client.runs import RunDeletedError
from .encoding import UnreadableError
from .spool import Kind, Queue, queue_folders
from .uploader import Uploader
from .uploads import End, Report, now

_RUNS_AT_A_TIME = 8


class Outcome(NamedTuple):
    """Of one queue: how many uploads were sent, and why some were not."""

    folder: Path
    sent: int
    problems: list[str]


def sync(spool: Path) -> list[Outcome]:
    """The outcome for each queue that had work in it. All numbers go before any files."""
    outcomes, by_run = [], dict[str, list[Queue]]()
    for folder in queue_folders(spool):
        try:
            queue = Queue.open(folder, workspace=current_address().workspace)
        except UnreadableError as error:
            if folder in queue_folders(spool):  # Else its job has just sent and removed it.
                outcomes.append(Outcome(folder, 0, [str(error)]))
            continue
        uri = with_known_credentials(queue.address.tracking_uri)
        queue.address = replace(queue.address, tracking_uri=uri)
        by_run.setdefault(queue.address.run_id or folder.name, []).append(queue)
    runs = [[_Leftover(queue) for queue in queues] for queues in by_run.values()]
    with ThreadPoolExecutor(_RUNS_AT_A_TIME) as threads:
        list(threads.map(_send_numbers, runs))
        list(threads.map(_send_the_rest, runs))
    return outcomes + [each.outcome() for run in runs for each in run if each.waiting]


class _Leftover:
    """A queue whose job has ended, or is still running and has been unable to send it."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self.uploader = Uploader(queue, in_training=False, is_first_try=False)
        self.job_is_over = queue.claim()
        queue.release()
        # Only a run that its job never got to start is ended: any other may have been resumed.
        is_unstarted = queue.address.run_id is None and queue.names(Kind.NUMBERS)
        if self.job_is_over and is_unstarted and not queue.names(Kind.END):
            queue.put(End(status="KILLED", timestamp=now()))
        for mark in queue.format_1_checkpoints() if self.job_is_over else ():
            queue.put(mark)
            queue.put(Report(prefix=mark.prefix, timestamp=mark.timestamp))
        self.waiting = self._names()

    def outcome(self) -> Outcome:
        status = self.uploader.status
        dropped = isinstance(self.uploader.run_error, RunDeletedError)
        sent = 0 if dropped else len(self.waiting - self._names())
        return Outcome(self._queue.folder, sent, status.losses + status.obstacles)

    def _names(self) -> set[str]:
        """A running job's request for its report is not due yet."""
        early = [] if self.job_is_over else self._queue.names(Kind.REPORT)
        return set(self._queue.names()) - set(early)


def _send_numbers(run: list[_Leftover]) -> None:
    for each in run:
        each.uploader.flush()


def _send_the_rest(run: list[_Leftover]) -> None:
    """The newest job goes first, so that no report is made of an evaluation that it supersedes."""
    for each in reversed(run):
        if not each.uploader.numbers.trouble:
            each.uploader.close(job_is_over=each.job_is_over)
            each.uploader.wait_until_closed()
