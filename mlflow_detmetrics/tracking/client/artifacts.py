"""Files into and out of MLflow, whose artifact store may refuse to overwrite one."""

import hashlib
import posixpath
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

import mlflow.artifacts
from mlflow import MlflowClient
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.uri import add_databricks_profile_info_to_artifact_uri
from mlflow.utils.workspace_context import get_request_workspace

from ...errors import InputError
from ..background import Worker
from .address import in_workspace

_README_PATH = "detmetrics/README.txt"
_README = (
    b"Written by mlflow-detmetrics. Each folder has one prefix's tables, notes and evidence.\n"
)
_VERDICT_PATH = "detmetrics/write-once.txt"
_VERDICT = b"This store does not overwrite files, so newer ones have a hash in their names.\n"
_PATIENCE = 5.0

_overwriting: dict[str, bool] = {}  # By the URI of a run's artifacts.


class Artifacts:
    """The files of a run or of a model, by their paths in it."""

    def __init__(self, client: MlflowClient, uri: str) -> None:
        self._uri, tracking_uri = uri, client.tracking_uri
        located = add_databricks_profile_info_to_artifact_uri(uri, tracking_uri)
        self._store = get_artifact_repository(located, tracking_uri=tracking_uri)
        self._listings: dict[str, dict[str, int | None]] = {}

    def can_overwrite(self) -> bool:
        """Found out by writing one small file twice, since stores refuse in many different ways."""

        def write_twice() -> None:
            for _ in range(2):
                self._upload_content(_README_PATH, _README)
            _overwriting[self._uri] = True

        if self._uri not in _overwriting:
            has_ended = _attempt(write_twice)
            if self._uri not in _overwriting and not self.has(_VERDICT_PATH):
                self._upload_content(_VERDICT_PATH, _VERDICT)  # It fails if all files are refused.
                if has_ended and _attempt(write_twice) and self._uri in _overwriting:
                    self.delete(_VERDICT_PATH)
        return _overwriting.setdefault(self._uri, False)

    def add(self, path: str, content: bytes) -> None:
        """Write a file whose path is never used for other content."""
        with _staged(path, content) as file:
            self.add_file(file, posixpath.dirname(path))

    def add_file(self, file: Path, folder: str) -> None:
        """Likewise. An earlier try may have written it already."""
        if not _overwriting.get(self._uri):
            with suppress(Exception):  # A bucket may take files and not list them.
                if self._sizes_in(folder)[file.name] in (file.stat().st_size, None):
                    return
        self._store.log_artifact(str(file), folder or None)

    def replace(self, path: str, content: bytes) -> str:
        """Write a file that changes, and return its path: another, where it cannot be replaced."""
        if self.can_overwrite():
            self._upload_content(path, content)
            return path
        if self.has(path) and self.read(path) != content:
            path = named_by_content(path, content)
        self.add(path, content)
        return path

    def delete(self, path: str) -> None:
        """As far as the store allows."""
        _attempt(lambda: self._store.delete_artifacts(path))

    def has(self, path: str) -> bool:
        return posixpath.basename(path) in self._sizes_in(posixpath.dirname(path))

    def read(self, path: str) -> bytes:
        with _scratch_folder() as folder:
            # `download_artifacts` works on a pool of threads, which lose the caller's workspace.
            self._store._download_file(path, str(copy := Path(folder, "file")))
            return copy.read_bytes()

    def _upload_content(self, path: str, content: bytes) -> None:
        with _staged(path, content) as file:
            self._store.log_artifact(str(file), posixpath.dirname(path) or None)

    def _sizes_in(self, folder: str) -> dict[str, int | None]:
        """As the folder was when we first looked."""
        if folder not in self._listings:
            listed = self._store.list_artifacts(folder or None)
            self._listings[folder] = {posixpath.basename(f.path): f.file_size for f in listed}
        return self._listings[folder]


def named_by_content(path: str, content: bytes) -> str:
    stem, suffix = posixpath.splitext(path)
    return f"{stem}-{hashlib.sha256(content).hexdigest()[:8]}{suffix}"


@contextmanager
def downloaded(client: MlflowClient, uri: str, missing: str) -> Iterator[Path]:
    """A temporary copy of the file or folder at `uri`. Without one, the error says `missing`."""
    # Older servers answer a request for a missing file with 500, which is retried for minutes.
    if not exists(client, uri):
        raise InputError(missing)
    with _scratch_folder() as folder:
        options = {"dst_path": folder, "tracking_uri": client.tracking_uri}
        yield Path(mlflow.artifacts.download_artifacts(uri, **options))


def exists(client: MlflowClient, uri: str) -> bool:
    """Whether `uri` is a folder with something in it, or is listed in its own folder."""
    folder, _, name = uri.rstrip("/").rpartition("/")
    return bool(_names_in(client, uri) or {name, unquote(name)} & _names_in(client, f"{folder}/"))


def _names_in(client: MlflowClient, uri: str) -> set[str]:
    listed = mlflow.artifacts.list_artifacts(uri, tracking_uri=client.tracking_uri)
    return {posixpath.basename(each.path) for each in listed}


def _attempt(request: Callable[[], None]) -> bool:
    """Try what the store may not allow, and say whether that has ended, one way or the other.

    If the store refuses with a 500, MLflow goes on retrying for minutes.
    """
    workspace, deadline = get_request_workspace() or "", time.monotonic() + _PATIENCE

    def try_thrice() -> None:
        for _ in range(3):
            with suppress(Exception), in_workspace(workspace):
                return request()
        return None

    return Worker("attempt", try_thrice).wait(lambda: deadline)


@contextmanager
def _staged(path: str, content: bytes) -> Iterator[Path]:
    """A temporary file of that path's name, since MLflow uploads only files."""
    with _scratch_folder() as folder:
        (file := Path(folder, posixpath.basename(path))).write_bytes(content)
        yield file


def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """Windows cannot delete a file that a virus scanner has open, which must not fail the work."""
    return tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
