"""Finds the weights or the MLflow model that a user names."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.utils.models import get_model_name_and_version

from ..errors import InputError, quote
from .client.address import public_uri
from .client.artifacts import Artifacts, downloaded, exists
from .client.failures import describe, is_outage
from .client.runs import live_run
from .client.store import all_pages

MLMODEL = "MLmodel"
EVIDENCE_FOLDER = "detmetrics"

_LOGGED = re.compile(r"models:/(m-\w+)/?")


class Model(NamedTuple):
    """Local files by their paths in the file or folder at `path`, or a logged model where it is."""

    digest: str
    files: Mapping[str, Path]
    path: Path | None = None
    model_id: str | None = None


def is_uri(text: str) -> bool:
    return bool(re.match(r"[a-z][\w+.-]+:/", text))


@contextmanager
def located(
    client: MlflowClient, model: str | os.PathLike[str], leave_out: Sequence[str]
) -> Iterator[Model]:
    """Find `model`, because the registry would take a pointer to nothing."""
    if not is_uri(given := os.fspath(model)):
        yield local_model(given, leave_out)
        return
    with ExitStack() as stack:
        with _finding(given):
            if logged := _LOGGED.fullmatch(given):
                found = _logged(client, logged[1])
            else:  # A copy, since a run's files can be overwritten after the gate has passed them.
                copy = downloaded(client, _resolved(client, given), f"{_missing(given)}.")
                found = local_model(stack.enter_context(copy), leave_out)
        yield found


@contextmanager
def fetched(client: MlflowClient, model: Model, leave_out: Sequence[str] = ()) -> Iterator[Model]:
    """`model` with local files, even if it is a logged one."""
    if model.model_id is None:
        yield model
        return
    location = client.get_logged_model(model.model_id).artifact_location
    with downloaded(client, location, f"{_missing(model.model_id)}.") as copy:
        yield local_model(copy, leave_out)


def pinned(client: MlflowClient, uri: str) -> tuple[str, str | None]:
    """`uri` by its version, since an alias can move, and the id of its logged model, if any."""
    with _finding(uri):
        if uri.startswith("models:/") and not _LOGGED.fullmatch(uri):
            name, number = get_model_name_and_version(client, uri)
            version = client.get_model_version(name, number)
            uri, source = f"models:/{name}/{version.version}", version.model_id or version.source
        else:
            source = _resolved(client, uri)
    logged = re.search(r"(?:^|/)(m-[0-9a-f]{32})(?:/artifacts)?/?$", source or "")
    return uri, logged[1] if logged else None


def local_model(given: str | Path, leave_out: Sequence[str] = ()) -> Model:
    if not given:
        raise InputError(f"model is {quote(given)}. Give the path of weights, or an MLflow URI.")
    path = Path(given).expanduser()
    try:
        files = [
            file
            for file in sorted([path, *path.rglob("*")])
            if file.is_file() and not _is_left_out(file.relative_to(path), leave_out)
        ]
        if not any(file.stat().st_size for file in files):
            raise InputError(
                f"There are no weights at {quote(str(given))}: it is missing or empty."
            )
        root = path if path.is_dir() else path.parent
        digest = digest_of({file.relative_to(path).as_posix(): file for file in files})
        return Model(digest, {file.relative_to(root).as_posix(): file for file in files}, path)
    except OSError as error:
        raise InputError(f"The weights cannot be read: {error}.") from None


def digest_of(files: Mapping[str, Path]) -> str:
    digest = hashlib.sha256()
    for name, file in files.items():
        digest.update(os.fsencode(name))
        with file.open("rb") as content:
            while block := content.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def weights_digest(model: Model) -> str:
    """Of its largest file, so that whatever else is left out of a folder does not matter."""
    largest = max(model.files.values(), key=lambda file: file.stat().st_size, default=None)
    return digest_of({"": largest}) if largest else ""


def mlmodel_in(model: Model, client: MlflowClient | None = None) -> dict[str, Any]:
    """What its `MLmodel` says: nothing for raw weights. That of a logged model takes a `client`."""
    content = model.files[MLMODEL].read_bytes() if MLMODEL in model.files else b""
    if model.model_id and client:
        artifacts = Artifacts(client, client.get_logged_model(model.model_id).artifact_location)
        content = artifacts.read(MLMODEL) if artifacts.has(MLMODEL) else b""
    with suppress(yaml.YAMLError):
        if isinstance(described := yaml.safe_load(content), dict):
            return described
    return {}


@contextmanager
def _finding(uri: str) -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if is_outage(error):
            raise
        raise InputError(f"{_missing(uri)}: {describe(error, uri)}.") from None


def _missing(uri: str) -> str:
    return f"There is no model at {public_uri(uri)}"


def _resolved(client: MlflowClient, uri: str) -> str:
    """`runs:/ID/NAME` can mean the run's logged model of that name, which is stored elsewhere.

    Left to itself, MLflow would first ask for it among the run's files, where it is missing.
    """
    if not (parts := re.fullmatch(r"runs:/(\w+)/([^/']+)(/.*|)", uri)):
        return uri
    run_id, name, inside = parts.groups()
    run = live_run(client, run_id)
    if not exists(client, in_run := f"{run.info.artifact_uri}/{name}{inside}"):
        search = partial(client.search_logged_models, [run.info.experiment_id], f"name = '{name}'")
        for model in all_pages(search):
            if model.source_run_id == run_id:
                return f"{model.artifact_location}{inside}"
    return in_run


def _logged(client: MlflowClient, model_id: str) -> Model:
    if not client.list_logged_model_artifacts(model_id):
        raise InputError(f"The logged model {model_id} has no files. Log its weights first.")
    return Model(model_id, {}, model_id=model_id)


def _is_left_out(inner_path: Path, patterns: Sequence[str]) -> bool:
    return any(fnmatch(part, pattern) for part in inner_path.parts for pattern in patterns)
