"""Empties one queue into MLflow: the numbers on one thread, and the files on another.

An outage is told from a refusal by whether the run can still be read. An outage holds everything
back. A refused upload stays in the spool to be tried again, and the others go on.
"""

import logging
import sys
import time
from contextlib import AbstractContextManager, nullcontext, suppress

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.utils.uri import is_local_uri
from mlflow.utils.workspace_context import get_request_workspace
from msgspec.structs import replace

from ..arrivals import Arrivals
from ..background import without_forks
from ..client.address import Address, in_workspace
from ..client.artifacts import Artifacts
from ..client.failures import complaint, is_outage, probe
from ..client.runs import (
    QUEUE_TAG,
    RunDeletedError,
    RunNotFoundError,
    live_run,
    probed_run,
    start_run,
)
from ..client.store import open_client, unprobed_client
from ..instructions import how_to_open_run
from .encoding import UnreadableError
from .neighbours import sole_sender, waiting_numbers
from .sender import Sender
from .spool import Kind, Queue
from .status import Status
from .threads import PATIENCE, RETRY_PAUSE, UploadThread
from .uploads import Evidence, Part, Report, Upload, now

_SLOWEST_UPLOAD = 200_000  # Bytes a second that still count as a sign of life.
_SECONDS_FOR_A_REPORT = 120
_SECONDS_FOR_IMPORTS = 3
_WAIT_WHILE_HANGING = 0.25
_PAUSE_BEFORE_SECOND_TRY = 0.1
_FILES_AT_A_TIME = 5  # Then new evidence can go ahead of a backlog of pictures.
_RETRIES_IN_VAIN = 3

_logger = logging.getLogger(__name__)


class Uploader:
    """Sends in rounds: one whenever it is woken, and one every few seconds in an outage.

    Attributes:
        in_training: Tells the user of a new run and of problems, and goes on trying after `close`.
            A command does neither: it reports the outcome itself, and exits.
        run_error: Says so, if the run is deleted or cannot be found.
        prefixes: The prefix that each series of evaluations has been given.
    """

    def __init__(self, queue: Queue, *, in_training: bool, is_first_try: bool = True) -> None:
        self.queue, self.in_training = queue, in_training
        self.run_error: RunDeletedError | RunNotFoundError | None = None
        self.prefixes: dict[tuple[str, str], str] = {}
        self.numbers = UploadThread("numbers", self._round)
        self.files = UploadThread("files", self._round)
        self.status = Status(queue, (self.numbers, self.files), is_quiet=not in_training)
        self._is_first_try = is_first_try
        self._arrivals = Arrivals()
        self._closed_at: float | None = None
        self._job_is_over = self._files_are_overdue = False
        self._holds_evidence = self._evidence_is_wanted = False

    @property
    def address(self) -> Address:
        """It gains its `run_id` and `experiment_id` when the store has answered."""
        return self.queue.address

    @property
    def is_closed(self) -> bool:
        return self._closed_at is not None

    @property
    def is_idle(self) -> bool:
        return all(each.worker.is_idle and not each.trouble for each in (self.numbers, self.files))

    def wake(self) -> None:
        for thread in (self.numbers, self.files):
            if thread.worker.is_idle:
                thread.show_life()
            elif time.monotonic() > thread.overdue_at:
                self.status.report_silence(thread)
            thread.worker.wake()

    def flush(self, *, until: float | None = None) -> None:
        """Wait for what is queued: `until` that monotonic time, or while there is progress."""
        self._evidence_is_wanted = True
        if self._wait(self.numbers, until) and self._wait(self.files, until):
            self._evidence_is_wanted = False

    def close(self, *, job_is_over: bool = True) -> None:
        """Send what is left, and then remove the queue."""
        self._closed_at, self._job_is_over = time.monotonic(), job_is_over
        self.numbers.retry_at = self.files.retry_at = 0
        self.wake()

    def wait_until_closed(self) -> None:
        """Wait while there is progress. The run ends after its files, unless they are stuck."""
        self.flush()
        self._files_are_overdue = True
        if not self.numbers.trouble:
            self._wait(self.numbers, None)

    def _wait(self, thread: UploadThread, until: float | None) -> bool:
        began = self._closed_at or time.monotonic()
        if until is not None and thread.trouble and thread.is_hanging:
            until = time.monotonic() + _WAIT_WHILE_HANGING
        if thread.worker.is_idle:
            thread.show_life()
        if not thread.worker.wait(lambda: until or max(thread.overdue_at, began + PATIENCE)):
            self.status.report_silence(thread)
        return not thread.trouble

    def _round(self, thread: UploadThread) -> float | None:
        """Send all that is due, and return the seconds until the next round, if one is needed."""
        began, is_closed = time.monotonic(), self.is_closed
        try:
            with in_workspace(self.address.workspace):
                while names := self._fresh(thread):
                    began = time.monotonic()
                    self._send_all(thread, names)
                if retries := thread.take_retries():
                    self._send_all(thread, retries)
        except RunDeletedError as error:
            self.run_error = error.with_traceback(None)
            self.status.report_loss(f"{error} What is logged to it is dropped.")
            for name in self.queue.names():
                self.queue.remove(name)
            thread.trouble = None
            thread.refused.clear()
        except Exception as error:
            cause = complaint(error, self.address.tracking_uri)
            if isinstance(error, RunNotFoundError):
                if self._moves_to_current_workspace():
                    return self._round(thread)
                self.run_error, cause = error.with_traceback(None), str(error)
            is_hanging = time.monotonic() - began > RETRY_PAUSE
            self.status.report_trouble(thread, cause, hanging=is_hanging)
            if not self.in_training or (is_closed and not is_outage(error)):
                return None
            return RETRY_PAUSE if is_outage(error) else 10 * RETRY_PAUSE
        self.status.report_recovery(thread)
        other = self.files if thread is self.numbers else self.numbers
        if self._fresh(other):
            other.worker.wake()
        if is_closed:
            self.queue.remove_if_empty()
            return None
        return max(thread.retry_at - time.monotonic(), 0) if thread.refused else None

    def _fresh(self, thread: UploadThread) -> list[str]:
        """The next uploads to send, of those that have not been refused."""

        def waiting(*kinds: Kind) -> list[str]:
            return [name for name in self.queue.names(*kinds) if name not in thread.refused]

        is_closed = self.is_closed
        if thread is self.numbers:
            may_end = is_closed and (self._files_are_overdue or not self._fresh(self.files))
            return waiting(Kind.NUMBERS) or (waiting(Kind.END) if may_end else [])
        # A command has all its files by the time it closes, so only the final ones are sent.
        if self.address.run_id is None or not (self.in_training or is_closed):
            return []
        is_held = self._holds_evidence and not (is_closed or self._evidence_is_wanted)
        # The newest evidence first, which makes much of the older needless.
        names = [] if is_held else waiting(Kind.EVIDENCE)[::-1]
        names += waiting(Kind.FORMAT_1_FILES, Kind.PICTURES)
        evidence_is_sent = not self.queue.names(Kind.EVIDENCE, Kind.FORMAT_1_FILES)
        if not names and self._job_is_over and evidence_is_sent:
            return waiting(Kind.REPORT)
        return names[:_FILES_AT_A_TIME]

    def _send_all(self, thread: UploadThread, names: list[str]) -> None:
        thread.show_life()
        client, in_vain = unprobed_client(self.address.tracking_uri), 0
        # A store that is a plain folder cannot be read while it is being written.
        is_folder = is_local_uri(self.address.tracking_uri)
        with sole_sender(self.queue, "store" if is_folder else thread.name):
            with self._fork_guard(thread):
                run_id = self.address.run_id or self._start_run(client)
                waiting = waiting_numbers(run_id, self.queue)
                run = probed_run(client, run_id)
                lookup = self._arrivals.fetch if thread is self.numbers else self._arrivals.recall
                sender = Sender(client, run, waiting, lookup)
            self.queue.address = replace(self.address, experiment_id=run.info.experiment_id)
            self.run_error = None
            for at, name in enumerate(names):
                is_retry = name in thread.refused
                with self._fork_guard(thread):
                    self._try(thread, sender, live_run(client, run_id) if at else run, name)
                thread.has_sent = True
                in_vain = in_vain + 1 if is_retry and name in thread.refused else 0
                if in_vain == _RETRIES_IN_VAIN:
                    break

    def _try(self, thread: UploadThread, sender: Sender, run: Run, name: str) -> None:
        """Twice if the first try fails at once, as it does when a token has to be renewed."""
        began = time.monotonic()
        for is_last in (name in thread.refused, True):
            try:
                found = self.queue.read(name)
                if found is None or self._send(thread, sender, run, *found):
                    self.queue.remove(name)
                thread.refused.pop(name, None)
                return
            except UnreadableError as error:
                reason, is_last = str(error), True
            except Exception as error:
                probe(self.address.tracking_uri)
                run = live_run(sender.client, run.info.run_id)
                reason = complaint(error, self.address.tracking_uri)
            if is_last or time.monotonic() - began > RETRY_PAUSE:
                thread.note_refusal(name, reason, time.monotonic() - began)
                self.status.report_refusal(reason)
                return
            time.sleep(_PAUSE_BEFORE_SECOND_TRY)

    def _send(
        self, thread: UploadThread, sender: Sender, run: Run, upload: Upload, size: int
    ) -> bool:
        """False if the upload is to wait: evidence that cannot be replaced would pile up."""
        copies = len(upload.roles) if isinstance(upload, Evidence) else 1
        drawing = _SECONDS_FOR_A_REPORT * isinstance(upload, Report)
        thread.show_life(copies * size / _SLOWEST_UPLOAD + drawing)
        if isinstance(upload, Evidence):
            artifacts = Artifacts(sender.client, run.info.artifact_uri)
            self._holds_evidence = not artifacts.can_overwrite()
            if self._holds_evidence and not (self.is_closed or self._evidence_is_wanted):
                return False
        sender.send(run, upload)
        if isinstance(upload, Part):
            self._note_prefix(upload, sender.prefix_of(upload))
        return True

    def _fork_guard(self, thread: UploadThread) -> AbstractContextManager[None]:
        """MLflow imports much on first use, and SQLite's locks do not survive a fork."""
        if self.address.tracking_uri.startswith("sqlite"):
            return without_forks()
        return nullcontext() if thread.has_sent else without_forks(_SECONDS_FOR_IMPORTS)

    def _start_run(self, client: MlflowClient) -> str:
        """The run that another process has started for this queue, else a new one."""
        if run_id := self.queue.started_run():
            self.queue.address = replace(self.address, run_id=run_id)
            return run_id
        probe(self.address.tracking_uri)
        tags = self.queue.start_tags | {QUEUE_TAG: self.queue.folder.name}
        again, self._is_first_try = not self._is_first_try, False
        began = next((each.timestamp for each in self.queue.readable()), now())
        run = start_run(client, self.address, tags, began, again=again).info
        started = replace(self.address, run_id=run.run_id, experiment_id=run.experiment_id)
        self.queue.readdress(started)
        if self.in_training:
            opening = how_to_open_run(self.address)
            print(f"Logging to the new MLflow run {run.run_name}.\n{opening}", file=sys.stderr)
        return run.run_id

    def _moves_to_current_workspace(self) -> bool:
        """A run that was looked for in the wrong workspace may be in the one that is set now."""
        there = replace(self.address, workspace=get_request_workspace() or "")
        if there != self.address:
            with suppress(Exception):
                live_run(open_client(there.tracking_uri), str(there.run_id))
                self.queue.readdress(there)
                return True
        return False

    def _note_prefix(self, part: Part, given: str) -> None:
        if self.prefixes.get(key := (part.prefix, part.settings)) != given != part.prefix:
            _logger.warning(
                "In the run %s, the prefix %r would share names with an earlier prefix, or with "
                "other settings. This evaluation is logged under %r.",
                *(self.address.run_id, part.prefix, given),
            )
        self.prefixes[key] = given
