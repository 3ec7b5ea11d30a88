"""The spool: uploads on local disk, from the moment they are packed until MLflow has them.

Each process has a queue for each run: a folder with the run's address, and a file per upload.
Files appear whole or not at all, and whoever sends holds a lock, so that jobs can share a spool.
"""

import itertools
import logging
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cache
from pathlib import Path

import filelock
import msgspec
import platformdirs

from ..client.address import Address, public_uri
from ..keys import digest
from .encoding import UnreadableError, decode, encode
from .uploads import Checkpoint, End, Evidence, Files, Numbers, Report, Upload, now

SIZE_CAP = 512 << 20

_SUFFIXES = ".parcel", ".refused"  # The second is format 1's.
_KEPT, _ADDRESS = "kept", "address.json"

_logger = logging.getLogger(__name__)


class Kind(str, Enum):
    """How the name of an upload's file begins."""

    NUMBERS = "0"
    FORMAT_1_FILES = "1"
    END = "2"
    PICTURES = "3"
    REPORT = "4"
    EVIDENCE = "5"


_KINDS = {
    Numbers: Kind.NUMBERS, Checkpoint: Kind.NUMBERS, Evidence: Kind.EVIDENCE,
    End: Kind.END, Files: Kind.PICTURES, Report: Kind.REPORT,
}  # fmt: skip


def default_spool() -> Path:
    return platformdirs.user_state_path("mlflow-detmetrics", appauthor=False) / "spool"


def spool_folder() -> Path:
    chosen = os.environ.get("MLFLOW_DETMETRICS_SPOOL")
    return Path(chosen).expanduser().absolute() if chosen else default_spool()


class Queue:
    """What one process has still to send to one run. What the disk refuses waits in memory.

    Attributes:
        address: With credentials, where this process knows them. The disk never has them.
        start_tags: For the run, if it has yet to be started.
        disk_fault: Why something had to wait in memory.
    """

    def __init__(self, folder: Path, address: Address, start_tags: Mapping[str, str]) -> None:
        self.folder, self.address, self.start_tags = folder, address, dict(start_tags)
        self.disk_fault: str | None = None
        self._in_memory: dict[str, bytes] = {}
        self._owner = filelock.FileLock(folder / "owner.lock", thread_local=False)
        self._sequence = itertools.count(now())  # Above those of any earlier writer.

    @classmethod
    def create(cls, address: Address, start_tags: Mapping[str, str]) -> "Queue":
        """In the spool or, as in a container whose home is read-only, in a temporary one."""
        name = f"run-{time.time_ns()}-{uuid.uuid4().hex[:8]}"
        queue = cls(spool_folder() / name, address, start_tags)
        try:
            queue._set_up()
        except OSError as error:
            with suppress(OSError):
                spool = _temporary_spool(spool_folder(), error.strerror)
                queue = cls(spool / name, address, start_tags)
        return queue

    @classmethod
    def open(cls, folder: Path, *, workspace: str = "") -> "Queue":
        """A queue on disk. `workspace` is for one in format 1, which does not state its own."""
        try:
            file = (folder / _ADDRESS).read_bytes()
            stated = {"workspace": workspace} | msgspec.json.decode(file)
            return cls(folder, msgspec.convert(stated, Address), stated.get("tags", {}))
        except (OSError, msgspec.DecodeError, TypeError) as error:
            raise UnreadableError(f"{folder} cannot be read: {error}.") from None

    def put(self, upload: Upload, *, series: str = "") -> str:
        """Store `upload`, and return its name. A later one of its `series` supersedes it."""
        ending = f"{digest(series) if series else _KEPT}{_SUFFIXES[0]}"
        name = f"{_KINDS[type(upload)].value}-{next(self._sequence)}-{ending}"
        content = encode(upload)
        try:
            self._set_up()
            self._write(name, content)
        except OSError as error:
            self.disk_fault = error.strerror or repr(error)
            for earlier in list(self._in_memory) if series else ():
                if earlier.endswith(ending):
                    self.remove(earlier)
            self._in_memory[name] = content
        if series:
            _shrink(self.folder.parent)
        return name

    def names(self, *kinds: Kind) -> list[str]:
        """Of the uploads of these kinds, or of all: by kind, and then oldest first."""
        names = [*self._in_memory, *(file.name for file in _uploads_in(self.folder))]
        return sorted(name for name in names if not kinds or name.startswith(kinds))

    @property
    def is_on_disk(self) -> bool:
        return not self._in_memory

    def read(self, name: str) -> tuple[Upload, int] | None:
        """An upload and its size. None if it has been sent or superseded meanwhile."""
        try:
            content = self._in_memory.get(name) or (self.folder / name).read_bytes()
            return decode(content), len(content)
        except FileNotFoundError:
            return None
        except (UnreadableError, OSError) as error:
            cause = error if isinstance(error, UnreadableError) else f"cannot be read ({error})"
            raise UnreadableError(f"{self.folder / name} {cause}.") from None

    def remove(self, name: str) -> None:
        if self._in_memory.pop(name, None) is None:
            (self.folder / name).unlink(missing_ok=True)

    def readable(self, *kinds: Kind) -> Iterator[Upload]:
        """Whoever sends one that cannot be read will say so."""
        for name in self.names(*kinds):
            with suppress(UnreadableError):
                if found := self.read(name):
                    yield found[0]

    def started_run(self) -> str | None:
        """The run that another process has started for this queue, if one has."""
        with suppress(UnreadableError):
            return Queue.open(self.folder).address.run_id
        return None

    def readdress(self, address: Address) -> None:
        self.address = address
        with suppress(OSError):  # The run is also found by its tag.
            self._write_address()

    def format_1_checkpoints(self) -> list[Checkpoint]:
        """That format names a checkpoint only by the role of its evidence."""
        return [
            Checkpoint(**{name: getattr(each, name) for name in Checkpoint.__struct_fields__})
            for each in self.readable(Kind.FORMAT_1_FILES)
            if isinstance(each, Evidence) and "checkpoint" in each.roles
        ]

    def claim(self) -> bool:
        """Become the queue's owner, unless a job that is still logging to it is."""
        with suppress(OSError):  # Timeout is one.
            self._owner.acquire(blocking=False)
        return self._owner.is_locked

    def release(self) -> None:
        self._owner.release(force=True)

    def remove_if_empty(self) -> None:
        if not self.names() and self.folder.exists() and self.claim():
            self.release()
            self.discard()

    def remove_if_abandoned(self) -> None:
        if not ((self.folder / _ADDRESS).exists() or self.names()):
            self.discard()

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _set_up(self) -> None:
        """Make the folder and its address, or do so again: a cleaner may remove old files."""
        if not (self.folder / _ADDRESS).exists():
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
            self.release()
            self.claim()
            self._write_address()

    def _write_address(self) -> None:
        public = {"tracking_uri": public_uri(self.address.tracking_uri), "tags": self.start_tags}
        self._write(_ADDRESS, msgspec.json.encode(msgspec.structs.asdict(self.address) | public))

    def _write(self, name: str, content: bytes) -> None:
        descriptor, draft = tempfile.mkstemp(dir=self.folder, suffix=".draft")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
            Path(draft).replace(self.folder / name)
        finally:
            Path(draft).unlink(missing_ok=True)


def queue_folders(spool: Path) -> list[Path]:
    """The queues that this user may open, oldest first."""
    with suppress(OSError):
        folders = (each for each in sorted(spool.glob("run-*")) if os.access(each, os.W_OK))
        return [
            each for each in folders if os.access(each / _ADDRESS, os.R_OK) or _uploads_in(each)
        ]
    return []


@cache
def _temporary_spool(spool: Path, cause: str | None) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="detmetrics-spool-"))
    _logger.warning(
        "The spool %s cannot be written (%s), so %s is used instead. Set MLFLOW_DETMETRICS_SPOOL "
        "to a lasting folder.",
        *(spool, cause, folder),
    )
    return folder


def _uploads_in(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [file for file in folder.iterdir() if file.suffix in _SUFFIXES]
    return []


def _shrink(spool: Path) -> None:
    """Drop superseded uploads, oldest first, until the spool is within its cap."""
    size, superseded = 0, []
    for folder in queue_folders(spool):
        later = {_KEPT: False}
        for path in sorted(_uploads_in(folder), reverse=True):
            with suppress(FileNotFoundError):  # It has been sent meanwhile.
                status, series = path.stat(), path.stem.rpartition("-")[2]
                size += status.st_size
                if later.get(series):
                    superseded.append((status.st_mtime_ns, path, status.st_size))
                later.setdefault(series, True)
    for _, path, freed in sorted(superseded):
        if size > SIZE_CAP:
            with suppress(OSError):
                path.unlink()
            size -= freed
