"""The spool: parcels on local disk, from the moment they are packed until MLflow has them.

Each run has a *mailbox*, a folder with its address and its parcels. Files appear whole or not at
all, and whoever delivers holds the mailbox's lock, so that jobs can share a spool.
"""

import contextlib
import itertools
import logging
import os
import shutil
import tempfile
import time
import uuid
from functools import cache
from pathlib import Path

import filelock
import msgspec
import platformdirs
from msgspec.structs import replace

from .address import Address, public_uri
from .keys import digest
from .parcel import FORMAT_VERSION, Parcel

SIZE_CAP = 512 << 20

_WAITING, _REFUSED = ".parcel", ".refused"
_URGENCY = {"scalars": 0, "attachments": 1, "evidence": 1, "end": 2}
_KEPT, _ADDRESS = "kept", "address.json"

_logger = logging.getLogger(__name__)


class _Versioned(msgspec.Struct):
    version: int


def spool_folder() -> Path:
    chosen = os.environ.get("MLFLOW_DETMETRICS_SPOOL")
    default = platformdirs.user_state_path("mlflow-detmetrics", appauthor=False) / "spool"
    return Path(chosen).expanduser().absolute() if chosen else default


def new_mailbox(address: Address) -> "Mailbox":
    """A mailbox in the spool or, as in a container whose home is read-only, in a temporary one."""
    spool = spool_folder()
    try:
        return Mailbox.create(spool, address)
    except OSError as error:
        return Mailbox.create(_stand_in(spool, error.strerror), address)


@cache
def _stand_in(spool: Path, cause: str | None) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="detmetrics-spool-"))
    _logger.warning(
        "The spool %s cannot be written (%s), so %s stands in for it. Set MLFLOW_DETMETRICS_SPOOL "
        "to a lasting folder; to `sync` after this job, set it to the stand-in.",
        *(spool, cause, folder),
    )
    return folder


def mailboxes(spool: Path) -> list["Mailbox"]:
    """The mailboxes that this user may open, oldest first."""
    folders = sorted(spool.glob("run-*"))
    return [Mailbox(folder) for folder in folders if os.access(folder / _ADDRESS, os.W_OK)]


class Mailbox:
    """What one process has still to deliver to one run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = filelock.FileLock(folder / "delivering.lock", thread_local=False)
        self._owner = filelock.FileLock(folder / "owner.lock", thread_local=False)
        self._sequence = itertools.count()

    @classmethod
    def create(cls, spool: Path, address: Address) -> "Mailbox":
        mailbox = cls(spool / f"run-{time.time_ns()}-{uuid.uuid4().hex[:8]}")
        mailbox.set_up(address)
        return mailbox

    def set_up(self, address: Address) -> None:
        """Make the folder and its address, or do so again: a cleaner may remove old files."""
        if not (self.folder / _ADDRESS).exists():
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
            self._owner.release(force=True)
            self.claim()
            self.write_address(address)

    def claim(self) -> bool:
        """Become the mailbox's owner, unless a running job is. Only the owner removes it."""
        with contextlib.suppress(filelock.Timeout):
            self._owner.acquire(blocking=False)
        return self._owner.is_locked

    def release(self) -> None:
        """Give the mailbox up, and remove it if it is ours and empty."""
        if self._owner.is_locked:
            self._owner.release(force=True)
            if not (self.waiting() or self.refused()):
                shutil.rmtree(self.folder, ignore_errors=True)

    def read_address(self) -> Address:
        return msgspec.json.decode((self.folder / _ADDRESS).read_bytes(), type=Address)

    def write_address(self, address: Address) -> None:
        public = replace(address, tracking_uri=public_uri(address.tracking_uri))
        self._write(_ADDRESS, msgspec.json.encode(public))

    def put(self, parcel: Parcel, *, replaceable: bool) -> None:
        """Store `parcel`. A `replaceable` one may be dropped in favour of a later one like it."""
        series = digest(f"{parcel.kind} {parcel.prefix} {parcel.slot}") if replaceable else _KEPT
        name = f"{_URGENCY[parcel.kind]}-{next(self._sequence):012}-{series}{_WAITING}"
        self._write(name, msgspec.msgpack.encode(parcel))
        if replaceable:
            _shrink(self.folder.parent)

    def waiting(self) -> list[Path]:
        """The parcels to deliver: scalars first, the end of the run last, otherwise in order."""
        return sorted(self.folder.glob(f"*{_WAITING}"))

    def holds_end_of_run(self) -> bool:
        return any(path.name.startswith(f"{_URGENCY['end']}-") for path in self.waiting())

    def refused(self) -> list[Path]:
        return sorted(self.folder.glob(f"*{_REFUSED}"))

    def set_aside(self, path: Path) -> None:
        """Keep a refused parcel for `sync`, out of the way of the others."""
        path.replace(path.with_suffix(_REFUSED))

    def retry_refused(self) -> None:
        for path in self.refused():
            with contextlib.suppress(FileNotFoundError):  # Another `sync` was quicker.
                path.replace(path.with_suffix(_WAITING))

    def _write(self, name: str, content: bytes) -> None:
        descriptor, draft = tempfile.mkstemp(dir=self.folder, suffix=".draft")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
            Path(draft).replace(self.folder / name)
        finally:
            Path(draft).unlink(missing_ok=True)


def open_parcel(path: Path) -> Parcel:
    content = path.read_bytes()
    try:
        if (version := msgspec.msgpack.decode(content, type=_Versioned).version) <= FORMAT_VERSION:
            return msgspec.msgpack.decode(content, type=Parcel)
    except msgspec.DecodeError as error:
        raise ValueError(f"a parcel is damaged: {error}") from None
    raise ValueError(f"a parcel has format {version}; upgrade mlflow-detmetrics to send it")


def _shrink(spool: Path) -> None:
    """Drop superseded parcels, oldest first, until the spool is within its cap."""
    size, superseded = 0, []
    for mailbox in mailboxes(spool):
        later = {_KEPT: False}
        for path in sorted(mailbox.waiting() + mailbox.refused(), reverse=True):
            with contextlib.suppress(FileNotFoundError):  # It has been delivered meanwhile.
                status, series = path.stat(), path.stem.rpartition("-")[2]
                size += status.st_size
                if later.get(series):
                    superseded.append((status.st_mtime_ns, path, status.st_size))
                later.setdefault(series, True)
    for _, path, freed in sorted(superseded):
        if size > SIZE_CAP:
            with contextlib.suppress(OSError):
                path.unlink()
            size -= freed
