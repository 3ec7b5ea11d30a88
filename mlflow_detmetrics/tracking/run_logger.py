"""What this process logs to one run.

Numbers reach the spool before `add` returns. Evidence is packed and pictures are drawn on other
threads, and the uploader sends it all.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ..analysis.operating_point import point_at_lowest_iou
from ..analysis.review import Review
from ..api.result import Result
from .address import Address, without_credentials
from .background import Worker, without_forks
from .delivery.lane import PATIENCE
from .delivery.spool import Queue
from .delivery.uploader import Uploader
from .delivery.uploads import EVERY_PREFIX, Checkpoint, End, Report, Upload, now
from .entry import Entry
from .exiting import watch_exit
from .keys import full_prefix
from .options import LogOptions
from .runs import context_tags
from .series import Series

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
        self._queue = Queue.create(
            address, {**context_tags(), **(tags or {})} if self.ends_run else {}
        )
        self.uploader = Uploader(self._queue, in_training=in_training)
        self._series: dict[tuple[str, str], Series] = defaultdict(Series)
        self._reports: dict[tuple[str, str], tuple[object, str]] = {}
        self._failed_plugins: set[str] = set()
        self._drawing = threading.Lock()
        self._packer, self._drawer = Worker("packer", self._pack), Worker("drawer", self.draw)

    @property
    def address(self) -> Address:
        return self.uploader.address

    @property
    def is_done(self) -> bool:
        """Whether it is closed, and is not trying to send anything."""
        return self.uploader.is_closed and self.uploader.is_idle

    def is_for(self, address: Address) -> bool:
        """By the run's id, unless the run was not found and `address` names another store."""
        ours = self.address
        is_corrected = self.uploader.run_error and address.tracking_uri != ours.tracking_uri
        return address.run_id is not None and address.run_id == ours.run_id and not is_corrected

    def entry(self, result: Result, split: str, step: int | None, options: LogOptions) -> Entry:
        """An evaluation for `add` or `keep_as_checkpoint`. Nothing of it is logged yet."""
        point = point_at_lowest_iou(result, options.score_threshold)
        review = Review(result, point, self._photos(result, options), names_images=options.evidence)
        return Entry(
            result,
            review,
            prefix=full_prefix(split, result.protocol),
            step=step,
            timestamp=_next_timestamp(),
            failed_plugins=self._failed_plugins,
        )

    def add(self, entry: Entry, options: LogOptions, *, checkpoint: bool = False) -> None:
        """Spool an evaluation's numbers, and leave the rest to the other threads."""
        series = self._series[entry.key]
        self.threads.add(threading.current_thread())
        if self.ends_run and self.uploader.in_training:
            watch_exit()
        self._pack()  # So that a job that is killed loses the evidence of one at the most.
        with self._reporting_failure():
            numbers = entry.numbers()
            # At the last moment, so that no other process sends a later one without seeing this.
            entry.timestamp = numbers.timestamp = _next_timestamp()
            if checkpoint:  # First: if only this is left, the gate refuses, and does not misjudge.
                self._put(entry.checkpoint())
            self._put(numbers)
            self._request_report(entry, options)
            series.add(entry, evidence=options.evidence)
            if checkpoint:
                series.keep_as_checkpoint(entry, evidence=options.evidence)
        self._wake()

    def keep_as_checkpoint(self, entry: Entry, *, evidence: bool) -> None:
        """Make this the evaluation of the kept checkpoint. It need not be a point of the run."""
        with self._reporting_failure():
            self._put(entry.checkpoint())
            self._series[entry.key].keep_as_checkpoint(entry, evidence=evidence)
        self._wake()

    def forget_checkpoint(self, key: tuple[str, str] = (EVERY_PREFIX, "")) -> None:
        """The kept checkpoint has been replaced by one that has no evaluation in this series."""
        with self._reporting_failure():
            self._put(Checkpoint(prefix=key[0], settings=key[1], timestamp=_next_timestamp()))
            for each, series in self._series.items():
                if key in (each, (EVERY_PREFIX, "")):
                    series.keep_as_checkpoint(None, evidence=False)
        self._wake()

    def draw(self, *, closing: bool = False) -> None:
        """Spool the evidence, pictures and tables that are pending."""
        with self._drawing:
            self._pack()
            for series in list(self._series.values()):
                with self._reporting_failure():
                    if closing and series.featured:
                        with without_forks():
                            self._put(series.featured.final_numbers())
                    for files in series.undrawn(closing=closing):
                        use = f"{files.prefix} {files.settings} {files.for_slider}"
                        self._put(files, series="" if files.final else use)
                        self.uploader.wake()

    def flush(self, *, briefly: bool = False) -> None:
        """Wait until MLflow has what was added, while it makes progress or only `briefly`."""
        deadline = time.monotonic() + PATIENCE
        self.draw()
        deadline = max(deadline, time.monotonic() + _WAIT_AFTER_DRAWING)
        self.uploader.flush(until=deadline if briefly else None)

    def close(self, status: str = "FINISHED") -> None:
        """Add what is logged once per run, and end the run if it is ours. This does not wait."""
        with self.lock:
            if self.is_closed:
                return
            self.is_closed = True
            self.draw(closing=True)
            if self.ends_run and self._series:
                with self._reporting_failure():
                    self._put(End(status=status, timestamp=_next_timestamp()))
            self._series.clear()
            self._queue.release()
            self.uploader.close()

    def _wake(self) -> None:
        self.uploader.wake()
        self._packer.wake()
        self._drawer.wake()

    def _pack(self) -> None:
        for series in list(self._series.values()):
            with self._reporting_failure():
                if series.spool_evidence(self._queue):
                    self.uploader.wake()

    def _request_report(self, entry: Entry, options: LogOptions) -> None:
        """In case this job is killed before it writes its own."""
        threshold, photos = options.score_threshold, entry.review.photos
        earlier, name = self._reports.get(entry.key, (None, ""))
        if earlier != (options, photos):
            request = Report(
                score_threshold=None if threshold is None else float(threshold),
                photos=None if photos is None else str(photos.absolute()),
                names_images=bool(options.evidence),
                **entry.identity,
            )
            self._reports[entry.key] = (options, photos), self._queue.put(request)
            if name:
                self._queue.remove(name)

    def _photos(self, result: Result, options: LogOptions) -> Path | None:
        """A folder that has vanished since training began costs the photos, not the numbers."""
        with self._reporting_failure():
            return options.photos_to_embed(result.truth)
        return None

    def _put(self, upload: Upload, *, series: str = "") -> None:
        self._queue.put(upload, series=series)
        if fault := self._queue.disk_fault:
            self.uploader.status.warn(
                f"The spool {self._queue.folder.parent} cannot be written ({fault}). What is "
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
            self.uploader.status.report_loss(f"Part of an evaluation could not be logged: {cause}.")


def _next_timestamp() -> int:
    """Later than every one before it, even if the clock has been set back."""
    _newest_timestamp[0] = timestamp = max(now(), _newest_timestamp[0] + 1)
    return timestamp
