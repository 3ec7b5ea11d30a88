"""What this process logs to one run.

Numbers reach the spool before `add` returns. Evidence is packed and pictures are drawn on other
threads, and the uploader sends it all.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ..errors import TrackingError
from ..scoring.result import Result
from .background import Worker, without_forks
from .client.address import Address, without_credentials
from .client.runs import context_tags
from .delivery.spool import Queue
from .delivery.threads import PATIENCE
from .delivery.uploader import Uploader
from .delivery.uploads import EVERY_PREFIX, Checkpoint, End, Upload, now
from .exiting import watch_exit
from .keys import full_prefix
from .logged_evaluation import LoggedEvaluation
from .options import LogOptions, checked_step
from .pending import Pending

_WAIT_AFTER_DRAWING = 3.0  # Slow drawing must not pass for an outage.
_newest_timestamp = [0]


class RunLogger:
    """Takes one run's evaluations until it is closed.

    Attributes:
        lock: Held by whoever adds to it or closes it.
        ends_run: The run is our own.
        threads: Those that have logged to it.
    """

    def __init__(
        self, address: Address, *, in_training: bool = True, tags: Mapping[str, str] | None = None
    ) -> None:
        self.ends_run, self.is_closed = address.run_id is None, False
        self.lock, self.threads = threading.RLock(), set[threading.Thread]()
        start_tags = {**context_tags(), **(tags or {})} if self.ends_run else {}
        self.queue = Queue.create(address, start_tags)
        self._uploader = Uploader(self.queue, in_training=in_training)
        self._pending: dict[tuple[str, str], Pending] = defaultdict(Pending)
        self._reports: dict[tuple[str, str], tuple[object, str]] = {}
        self._failed_plugins: set[str] = set()
        self._drawing = threading.Lock()
        self._packer, self._drawer = Worker("packer", self._pack), Worker("drawer", self.draw)

    @property
    def address(self) -> Address:
        return self._uploader.address

    @property
    def is_done(self) -> bool:
        """Whether it is closed, and is not trying to send anything."""
        return self._uploader.is_closed and self._uploader.is_idle

    def is_for(self, address: Address) -> bool:
        """By the run's id, unless the run was not found and `address` names another store."""
        ours = self.address
        is_corrected = self._uploader.run_error and address.tracking_uri != ours.tracking_uri
        return address.run_id is not None and address.run_id == ours.run_id and not is_corrected

    def prefix_given_to(self, evaluation: LoggedEvaluation) -> str:
        """Its own, unless the run had given that to other settings."""
        return self._uploader.prefixes.get(evaluation.key, evaluation.prefix)

    def prepare(
        self, result: Result, step: int | None, options: LogOptions, *, split: str | None = None
    ) -> LoggedEvaluation:
        """An evaluation for `add` or `keep_as_checkpoint`. Nothing of it is logged yet."""
        photos = None
        with self._reporting_failure():  # A folder that has vanished costs only the photos.
            photos = options.photos_to_embed(result)
        return LoggedEvaluation(
            result,
            options,
            photos=photos,
            prefix=full_prefix(split or options.prefix, result.protocol),
            step=checked_step(step),
            timestamp=_next_timestamp(),
            failed_plugins=self._failed_plugins,
        )

    def add(self, evaluation: LoggedEvaluation, *, checkpoint: bool = False) -> None:
        """Spool an evaluation's numbers, and leave the rest to the other threads."""
        pending = self._pending[evaluation.key]
        self.threads.add(threading.current_thread())
        if self.ends_run and self._uploader.in_training:
            watch_exit()
        self._pack()  # So that a job that is killed loses the evidence of one at the most.
        with self._reporting_failure():
            numbers = evaluation.numbers()
            # At the last moment, so that no other process sends a later one without seeing this.
            evaluation.timestamp = numbers.timestamp = _next_timestamp()
            if checkpoint:  # First: if only this is left, the gate refuses, and does not misjudge.
                self._put(evaluation.checkpoint())
            self._put(numbers)
            self._request_report(evaluation)
            pending.add(evaluation)
            if checkpoint:
                pending.keep_as_checkpoint(evaluation, evidence=evaluation.options.evidence)
        self._wake()

    def keep_as_checkpoint(self, evaluation: LoggedEvaluation, *, evidence: bool) -> None:
        """Make this the evaluation of the kept checkpoint. It need not be a point of the run."""
        with self._reporting_failure():
            self._put(evaluation.checkpoint())
            self._pending[evaluation.key].keep_as_checkpoint(evaluation, evidence=evidence)
        self._wake()

    def forget_checkpoint(self, key: tuple[str, str] = (EVERY_PREFIX, "")) -> None:
        """The kept checkpoint has been replaced by one that has no evaluation under this key."""
        with self._reporting_failure():
            self._put(Checkpoint(prefix=key[0], settings=key[1], timestamp=_next_timestamp()))
            for each, pending in self._pending.items():
                if key in (each, (EVERY_PREFIX, "")):
                    pending.keep_as_checkpoint(None, evidence=False)
        self._wake()

    def draw(self, *, closing: bool = False) -> float | None:
        """Spool the evidence, pictures and tables that are due. Say in how long more will be."""
        with self._drawing:
            self._pack()
            for pending in list(self._pending.values()):
                with self._reporting_failure():
                    if closing and pending.featured:
                        with without_forks():
                            self._put(pending.featured.final_numbers())
                    for files in pending.undrawn(closing=closing):
                        use = f"{files.prefix} {files.settings} {files.for_slider}"
                        self._put(files, series="" if files.final else use)
                        self._uploader.wake()
            waits = [each.seconds_until_root() for each in list(self._pending.values())]
        return min(filter(None, waits), default=None)

    def flush(self, *, briefly: bool = False) -> None:
        """Wait until MLflow has what was added, while it makes progress or only `briefly`."""
        deadline = time.monotonic() + PATIENCE
        self.draw()
        deadline = max(deadline, time.monotonic() + _WAIT_AFTER_DRAWING)
        self._uploader.flush(until=deadline if briefly else None)

    def close(self, status: str = "FINISHED") -> None:
        """Add what is logged once per run, and end the run if it is ours. This does not wait."""
        with self.lock:
            if self.is_closed:
                return
            self.is_closed = True
            self.draw(closing=True)
            if self.ends_run and self._pending:
                with self._reporting_failure():
                    self._put(End(status=status, timestamp=_next_timestamp()))
            self._pending.clear()
            self._drawer.wake()  # It may be waiting for the root's turn, and can now end.
            self.queue.release()
            self._uploader.close()

    def wait_until_closed(self) -> None:
        self._uploader.wait_until_closed()

    def wait_or_raise(self) -> None:
        """For a command, after `close`: raise unless MLflow gets everything."""
        self.wait_until_closed()
        if error := self._uploader.run_error:
            self.queue.discard()  # The command can be run again with the right id.
            raise error
        if problem := self._uploader.status.problem:
            raise TrackingError(problem)

    def _wake(self) -> None:
        self._uploader.wake()
        self._packer.wake()
        self._drawer.wake()

    def _pack(self) -> None:
        for pending in list(self._pending.values()):
            with self._reporting_failure():
                if pending.spool_evidence(self.queue):
                    self._uploader.wake()

    def _request_report(self, evaluation: LoggedEvaluation) -> None:
        """In case this job is killed before it writes its own."""
        request = evaluation.report_request()
        wanted = request.score_threshold, request.photos, request.names_images
        earlier, name = self._reports.get(evaluation.key, (None, ""))
        if earlier != wanted:
            self._reports[evaluation.key] = wanted, self.queue.put(request)
            if name:
                self.queue.remove(name)

    def _put(self, upload: Upload, *, series: str = "") -> None:
        self.queue.put(upload, series=series)
        if fault := self.queue.disk_fault:
            self._uploader.status.warn(
                f"The spool {self.queue.folder.parent} cannot be written ({fault}). What is "
                "logged waits in memory, and is lost if this process ends before MLflow has it. "
                "Make room, or set MLFLOW_DETMETRICS_SPOOL to a folder that can be written."
            )

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        """What goes wrong here must neither end the training nor go unnoticed."""
        try:
            yield
        except Exception as error:
            cause = without_credentials(repr(error), self.address.tracking_uri)
            loss = f"Part of an evaluation could not be logged: {cause}."
            self._uploader.status.report_loss(loss)


def _next_timestamp() -> int:
    """Later than every one before it, even if the clock has been set back."""
    _newest_timestamp[0] = timestamp = max(now(), _newest_timestamp[0] + 1)
    return timestamp
