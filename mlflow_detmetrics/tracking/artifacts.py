"""Files into and out of MLflow."""

import json
import os
import posixpath
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import mlflow.artifacts
import msgspec
from mlflow import MlflowClient
from mlflow.entities import Run, RunTag

from ..errors import InputError

_TABLES_TAG = "mlflow.loggedArtifacts"
_PROGRESS_BARS = "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR"


def table_json(rows: Sequence[Mapping[str, Any]]) -> bytes:
    """The layout that MLflow's UI and `mlflow.load_table` read."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    table = {"columns": columns, "data": [[row.get(column) for column in columns] for row in rows]}
    return msgspec.json.encode(table, enc_hook=lambda value: value.tolist())


def log_files(
    client: MlflowClient,
    run: Run,
    files: Mapping[str, bytes],
    tables: Mapping[str, bytes],
    tags: Mapping[str, str],
) -> None:
    """Upload files and tables by artifact path, and then set the tags that speak of them."""
    with staged({**files, **tables}) as folder:
        client.log_artifacts(run.info.run_id, folder)
    listed = json.loads(run.data.tags.get(_TABLES_TAG, "[]"))  # The UI shows only these as tables.
    entries = [{"path": name, "type": "table"} for name in tables]
    if unlisted := [entry for entry in entries if entry not in listed]:
        tags = {**tags, _TABLES_TAG: json.dumps(listed + unlisted)}
    client.log_batch(run.info.run_id, tags=[RunTag(*tag) for tag in tags.items()], synchronous=True)


@contextmanager
def staged(files: Mapping[str, bytes]) -> Iterator[str]:
    """A temporary folder that holds `files` at their artifact paths."""
    with _scratch_folder() as folder:
        for name, content in files.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        yield folder


@contextmanager
def downloaded(client: MlflowClient, uri: str, missing: str) -> Iterator[Path]:
    """A temporary copy of the file or folder at `uri`. Without one, the error says `missing`."""
    # Older servers answer a request for a missing file with 500, which is retried for minutes.
    if not exists(client, uri):
        raise InputError(missing)
    with _scratch_folder() as folder:
        options = {"dst_path": folder, "tracking_uri": client.tracking_uri}
        with _without_progress_bars():
            path = Path(mlflow.artifacts.download_artifacts(uri, **options))
        yield path


def read_artifact(client: MlflowClient, uri: str, missing: str) -> bytes:
    with downloaded(client, uri, missing) as path:
        return path.read_bytes()


def exists(client: MlflowClient, uri: str) -> bool:
    """Whether `uri` is a folder with something in it, or is listed in its own folder."""
    folder, _, name = uri.rstrip("/").rpartition("/")
    return bool(_names_in(client, uri) or {name, unquote(name)} & _names_in(client, f"{folder}/"))


def _names_in(client: MlflowClient, uri: str) -> set[str]:
    listed = mlflow.artifacts.list_artifacts(uri, tracking_uri=client.tracking_uri)
    return {posixpath.basename(each.path) for each in listed}


def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """Windows cannot delete a file that a virus scanner has open, which must not fail the work."""
    return tempfile.TemporaryDirectory(ignore_cleanup_errors=True)


@contextmanager
def _without_progress_bars() -> Iterator[None]:
    """MLflow draws one for every file. A user who has asked for them keeps them."""
    is_chosen = _PROGRESS_BARS in os.environ
    os.environ.setdefault(_PROGRESS_BARS, "false")
    try:
        yield
    finally:
        if not is_chosen:
            os.environ.pop(_PROGRESS_BARS, None)
