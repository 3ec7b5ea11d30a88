"""What this process logs to one run.

Scalars reach the spool before `add` returns. Pictures are drawn by the writer thread, which has
one pending evaluation per prefix: a newer one takes its place, so nothing can pile up.
"""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..analysis.operating_point import check_score_threshold, operating_point
from ..api.result import Result
from ..data.truth import Truth
from ..errors import InputError, TrackingError
from ..formats.thumbnails import checked_folder, folder_to_embed
from .address import Address, without_credentials
from .courier import PATIENCE, Courier
from .entry import Entry
from .keys import check_prefix, full_prefix
from .parcel import Parcel, now
from .slots import Slots
from .spool import new_mailbox

NO_SPOOL = "Nothing was logged: %s. Set MLFLOW_DETMETRICS_SPOOL to a folder that can be written."
_WAIT_WHILE_HANGING = 0.25
_WAIT_AFTER_DRAWING = 3.0  # Slow drawing must not pass for an outage.


@dataclass(frozen=True, kw_only=True)
class LogOptions:
    """The options of `log` that shape what is logged."""

    score_threshold: float | None = None
    evidence: bool = True
    embed_photos: bool = False
    photos: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        check_score_threshold(self.score_threshold)
        if not isinstance(self.embed_photos, bool):
            raise InputError("embed_photos takes True or False. Name the folder with `photos`.")
        if self.embed_photos and self.photos is not None:
            object.__setattr__(self, "photos", checked_folder(self.photos))

    def photos_to_embed(self, truth: Truth | None) -> Path | None:
        """The folder whose photos may enter the run. None unless the user has asked for that."""
        return folder_to_embed(self.photos, truth) if self.embed_photos else None


class Logbook:
    """The open account of one run. `finish` closes it for good."""

    def __init__(self, address: Address, *, in_training: bool = True) -> None:
        self.ends_run = address.run_id is None
        self._mailbox = new_mailbox(address)
        self.courier = Courier(self._mailbox, address, in_training=in_training)
        self._last: dict[str, Entry] = {}
        self._undrawn: dict[str, Entry] = {}
        self._slots = Slots()
        self._timestamp = 0
        self._failures: set[str] = set()
        self._finished = False
        self._adding, self._drawing = threading.Lock(), threading.RLock()
        self._work_waits = threading.Event()
        threading.Thread(target=self._write, name="detmetrics-writer", daemon=True).start()

    def add(
        self,
        result: Result,
        split: str,
        step: int | None,
        options: LogOptions,
        *,
        shown: bool = True,
    ) -> Entry:
        """Spool an evaluation's scalars, and leave the rest to the writer.

        One that is not `shown` adds no point to the run. It is only for `keep_as_checkpoint`.
        """
        iou = result.protocol.iou_thresholds[0]
        point = operating_point(result, score_threshold=options.score_threshold, iou=iou)
        with self._adding:
            entry = Entry(
                result=result,
                point=point,
                prefix=full_prefix(split, result.protocol),
                step=step,
                timestamp=self._next_timestamp(),
                failures=self._failures,
                photos=self._photos(result, options),
            )
            if shown:
                self._show(entry, options)
            if shown and self._finished:
                self.courier.report_loss(
                    "Another thread finished the run while an evaluation was being logged. Its "
                    "numbers wait for `mlflow-detmetrics sync`, and it has no pictures or evidence."
                )
        self._work_waits.set()
        return entry

    def keep_as_checkpoint(self, entry: Entry) -> None:
        """Keep this evaluation's evidence, as that of the best checkpoint."""
        self._slots.fill("checkpoint", entry)
        self._work_waits.set()

    def flush(self) -> None:
        """Wait until MLflow has what was added, but not for long."""
        deadline = time.monotonic() + PATIENCE
        self.draw()
        self._pack_evidence()
        if self.courier.is_unanswered():
            self.courier.wait(until=time.monotonic() + _WAIT_WHILE_HANGING)
        else:
            self.courier.wait(until=max(deadline, time.monotonic() + _WAIT_AFTER_DRAWING))

    def finish(self, status: str = "FINISHED") -> None:
        """Add what is logged once per run, end the run if we started it, and wait for MLflow."""
        with self._adding, self._drawing:
            self._finished = True
            self._pack_evidence()
            for entry in self._last.values():
                with self._reporting_failure():
                    self._post(entry.scalars(final=True))
                    # It holds only what is new, so it must not supersede the step's pictures.
                    self._post(entry.attachments(), keep=True)
            if self.ends_run and self._last:
                with self._reporting_failure():
                    self._post(Parcel(kind="end", status=status, timestamp=self._next_timestamp()))
            self._last.clear()
            self._undrawn.clear()
        self._work_waits.set()
        self.courier.close()
        self.courier.wait()

    def _photos(self, result: Result, options: LogOptions) -> Path | None:
        """A folder that has vanished since training began costs the photos, not the numbers."""
        with self._reporting_failure():
            return options.photos_to_embed(result.truth)
        return None

    def _show(self, entry: Entry, options: LogOptions) -> None:
        with self._reporting_failure():
            self._post(entry.scalars())
            if is_last := entry.follows(self._last.get(entry.prefix)):
                self._last[entry.prefix] = self._undrawn[entry.prefix] = entry
            if options.evidence:
                self._slots.offer(entry, is_last=is_last)

    def _write(self) -> None:
        while not self._finished:
            self._work_waits.wait(self._slots.seconds_until_due())
            self._work_waits.clear()
            self.draw()
            if self._slots.seconds_until_due() == 0:
                self._pack_evidence()

    def _pack_evidence(self) -> None:
        with self._drawing, self._reporting_failure():
            for parcel in self._slots.parcels():
                self._post(parcel)

    def draw(self) -> None:
        """Spool the pictures and tables that are pending."""
        with self._drawing:
            for prefix in list(self._undrawn):
                with self._reporting_failure():
                    self._post(self._undrawn.pop(prefix).attachments())

    def _next_timestamp(self) -> int:
        self._timestamp = max(now(), self._timestamp + 1)
        return self._timestamp

    def _post(self, parcel: Parcel, *, keep: bool = False) -> None:
        replaceable = not keep and parcel.kind in ("attachments", "evidence")
        self._mailbox.set_up(self.courier.address)
        self._mailbox.put(parcel, replaceable=replaceable)
        self.courier.wake()

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        """A full disk, say, must neither end the training nor go unnoticed."""
        try:
            yield
        except Exception as error:
            cause = without_credentials(repr(error), self.courier.address.tracking_uri)
            self.courier.report_loss(f"Part of an evaluation could not be logged: {cause}.")


def log_all(
    address: Address, steps: Iterable[tuple[int | None, Result]], split: str, options: LogOptions
) -> Address:
    """Log finished evaluations for a command, and return the address of their run.

    Raises:
        InputError: The run is deleted, or never existed.
        TrackingError: Not everything has reached MLflow.
    """
    check_prefix(split)
    try:
        logbook = Logbook(address, in_training=False)
    except OSError as error:
        raise TrackingError(NO_SPOOL % error) from error
    for step, result in steps:
        logbook.add(result, split, step, options)
        logbook.draw()
    logbook.finish()
    if logbook.courier.gone:
        raise logbook.courier.gone
    if problem := logbook.courier.problem:
        raise TrackingError(problem)
    return logbook.courier.address
