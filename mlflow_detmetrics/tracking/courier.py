"""Empties one mailbox into MLflow, on a thread of its own, so that nobody else has to wait."""

import logging
import re
import sys
import threading
import time
from pathlib import Path

from mlflow import MlflowClient
from msgspec.structs import replace

from .address import Address, public_uri
from .delivery import deliver
from .failures import NO_ANSWER, describe, is_outage, probe
from .runs import RunGoneError, live_run, start_run
from .spool import Mailbox, open_parcel
from .ui import how_to_open, run_page

PATIENCE = 11.0  # Seconds without a sign of life after which waiting ends.
_SLOWEST_UPLOAD = 200_000  # Bytes a second that still count as a sign of life.
_RETRY_PAUSE = 3.0
_FILE_NAME = re.compile(r"\S*[/\\]\S*")

_logger = logging.getLogger(__name__)
_opening_store = threading.Lock()  # Two threads that create one SQLite store break it.


class Courier:
    """Delivers in rounds: one whenever it is woken, and one every few seconds in an outage.

    Attributes:
        address: Gains its `run_id` and `experiment_id` when the store has answered.
        in_training: Tells the user of a new run and of problems, and goes on trying after `close`.
            A command does neither: it reports the outcome itself, and exits.
        outage: What is wrong, while the store cannot be reached.
        gone: Says so, if the run is deleted or never existed.
    """

    def __init__(self, mailbox: Mailbox, address: Address, *, in_training: bool) -> None:
        self.mailbox, self.address, self.in_training = mailbox, address, in_training
        self.outage: str | None = None
        self.gone: RunGoneError | None = None
        self._losses: dict[str, str] = {}
        self._changed = threading.Condition()
        self._rounds_asked = self._rounds_done = 0
        self._overdue_at = time.monotonic()
        self._closing = self._hanging = False
        threading.Thread(target=self._work, name="detmetrics-courier", daemon=True).start()

    @property
    def problem(self) -> str | None:
        """Why something that was logged is not in MLflow."""
        store = public_uri(self.address.tracking_uri)
        if self.outage:
            return (
                f"MLflow at {store} cannot be reached ({self.outage}). What was logged is safe in "
                f"{self.mailbox.folder}, and is sent when MLflow answers. If this process ends "
                "first, run `mlflow-detmetrics sync`."
            )
        return " ".join(list(self._losses.values())) or None

    def report_loss(self, message: str) -> None:
        """Take note of something that waiting will not bring into MLflow, once for each cause."""
        cause = _FILE_NAME.sub("", message)  # It comes back under the name of another file.
        if cause not in self._losses:
            self._losses[cause] = message
            if self.in_training:
                _logger.warning("%s", message)

    def is_unanswered(self) -> bool:
        """Whether the store is hanging, as opposed to working or plainly down."""
        return self.outage is not None and self._hanging

    def wake(self) -> int:
        """Ask for a round, and return its number."""
        with self._changed:
            if self._rounds_done >= self._rounds_asked:
                self._show_life()
            elif time.monotonic() > self._overdue_at:
                self._report_outage(NO_ANSWER, hanging=True)
            self._rounds_asked += 1
            self._changed.notify_all()
            return self._rounds_asked

    def wait(self, *, until: float | None = None) -> None:
        """Wait for a fresh round: `until` that monotonic time, or as long as it shows life."""
        with self._changed:
            awaited, began = self.wake(), time.monotonic()
            while self._rounds_done < awaited:
                left = (until or max(self._overdue_at, began + PATIENCE)) - time.monotonic()
                if left <= 0:
                    self._report_outage(NO_ANSWER, hanging=True)
                    break
                self._changed.wait(left)

    def close(self) -> None:
        """Remove the mailbox and end the thread, once everything is delivered."""
        self._closing = True
        self.wake()

    def _work(self) -> None:
        finished = False
        while not finished:
            with self._changed:
                pause = _RETRY_PAUSE if self.outage else None
                self._changed.wait_for(lambda: self._rounds_done < self._rounds_asked, pause)
                round_number, closing = self._rounds_asked, self._closing
            finished = (self._try_round() or not self.in_training) and closing
            if finished:
                self.mailbox.release()
            with self._changed:
                self._rounds_done = sys.maxsize if finished else round_number
                self._changed.notify_all()

    def _try_round(self) -> bool:
        began = time.monotonic()
        try:
            if self.mailbox.waiting():
                probe(self.address.tracking_uri)
                with self.mailbox.lock:
                    while waiting := self.mailbox.waiting():
                        self._send(waiting[0])
        except Exception as error:
            hanging = time.monotonic() - began > _RETRY_PAUSE
            self._report_outage(describe(error, self.address.tracking_uri), hanging=hanging)
            return False
        if self.outage and self.in_training:
            print("MLflow is back, and has everything that was waiting.", file=sys.stderr)
        self.outage = None
        return True

    def _send(self, path: Path) -> None:
        try:
            self._show_life(path.stat().st_size)
            parcel = open_parcel(path)
            with _opening_store:
                client = MlflowClient(self.address.tracking_uri)
            run = live_run(client, self.address.run_id or self._start_run(client, parcel.timestamp))
            self.address = replace(self.address, experiment_id=run.info.experiment_id)
            deliver(client, run, parcel)
        except RunGoneError as error:
            self.gone = error.with_traceback(None)
            self.report_loss(f"{error} What is logged to it is dropped.")
        except Exception as error:
            if not path.exists():
                return  # It was superseded, and dropped to keep the spool within its cap.
            if is_outage(error):
                raise
            self.mailbox.set_aside(path)
            uri = self.address.tracking_uri
            self.report_loss(
                f"MLflow at {public_uri(uri)} refused: {describe(error, uri)}. What it refused is "
                f"kept in {self.mailbox.folder} for `mlflow-detmetrics sync`."
            )
        path.unlink(missing_ok=True)

    def _start_run(self, client: MlflowClient, timestamp: int) -> str:
        """The run that another process has started for this mailbox, else a new one."""
        if (run_id := self.mailbox.read_address().run_id) is None:
            run = start_run(client, self.address, timestamp).info
            run_id = run.run_id
            self.mailbox.write_address(replace(self.address, run_id=run_id))
            if self.in_training:
                page = run_page(run.experiment_id, run_id)
                opening = how_to_open(self.address.tracking_uri, page)
                print(f"Logging to the new MLflow run {run.run_name}.\n{opening}", file=sys.stderr)
        self.address = replace(self.address, run_id=run_id)
        return run_id

    def _show_life(self, upload_size: int = 0) -> None:
        self._overdue_at = time.monotonic() + PATIENCE + upload_size / _SLOWEST_UPLOAD

    def _report_outage(self, cause: str, *, hanging: bool) -> None:
        known, self.outage, self._hanging = self.outage, cause, hanging
        if not known and self.in_training:
            _logger.warning("%s", self.problem)
