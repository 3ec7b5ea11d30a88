"""Finds the weights or the MLflow model that a user wants registered."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import NamedTuple

import yaml
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from ..errors import InputError, quote
from ..tracking.client.address import public_uri
from ..tracking.client.artifacts import Artifacts, downloaded, exists
from ..tracking.client.failures import describe, is_outage
from ..tracking.client.runs import live_run
from ..tracking.client.store import all_pages

MLMODEL = "MLmodel"


class Model(NamedTuple):
    """What is to be registered: local files by their paths in it, or a logged model where it is."""

    digest: str
    files: Mapping[str, Path]
    model_id: str | None = None


@contextmanager
def located(
    client: MlflowClient, model: str | os.PathLike[str], leave_out: Sequence[str]
) -> Iterator[Model]:
    """Find `model`, because the registry would take a pointer to nothing."""
    if not (given := os.fspath(model)):
        raise InputError(f"model is {quote(model)}. Give the path of weights, or an MLflow URI.")
    patterns = [leave_out] if isinstance(leave_out, str) else list(leave_out)
    if not re.match(r"[a-z][\w+.-]+:/", given):
        yield _local(Path(given).expanduser(), given, patterns)
        return
    missing = f"There is no model at {public_uri(given)}"
    with ExitStack() as stack:
        try:
            if logged := re.fullmatch(r"models:/(m-\w+)/?", given):
                found = _logged(client, logged[1])
            else:  # A copy, since a run's files can be overwritten after the gate has passed them.
                copy = downloaded(client, _resolved(client, given), f"{missing}.")
                found = _local(stack.enter_context(copy), given, patterns)
        except MlflowException as error:
            if is_outage(error):
                raise
            raise InputError(f"{missing}: {describe(error, given)}.") from None
        yield found


def require_signature(client: MlflowClient, model: Model) -> None:
    """Unity Catalog would refuse the model only after it has been uploaded."""
    described = model.files[MLMODEL].read_bytes() if MLMODEL in model.files else b""
    if model.model_id:
        artifacts = Artifacts(client, client.get_logged_model(model.model_id).artifact_location)
        described = artifacts.read(MLMODEL) if artifacts.has(MLMODEL) else b""
    signature = (yaml.safe_load(described) or {}).get("signature") or {}
    if not (signature.get("inputs") and signature.get("outputs")):
        raise InputError(
            "Unity Catalog takes only an MLflow model with a signature of its inputs and outputs, "
            "and so no raw weights. Log one with mlflow.pyfunc.log_model, and give its URI."
        )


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
    return Model(model_id, {}, model_id)


def _local(path: Path, given: str, leave_out: Sequence[str]) -> Model:
    try:
        files = [
            file
            for file in sorted([path, *path.rglob("*")])
            if file.is_file() and not _is_left_out(file.relative_to(path), leave_out)
        ]
        if not any(file.stat().st_size for file in files):
            raise InputError(
                f"There are no weights at {quote(public_uri(given))}: it is missing or empty."
            )
        root = path if path.is_dir() else path.parent
        return Model(_digest(path, files), {f.relative_to(root).as_posix(): f for f in files})
    except OSError as error:
        raise InputError(f"The weights cannot be read: {error}.") from None


def _is_left_out(inner_path: Path, patterns: Sequence[str]) -> bool:
    return any(fnmatch(part, pattern) for part in inner_path.parts for pattern in patterns)


def _digest(path: Path, files: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(os.fsencode(file.relative_to(path).as_posix()))
        with file.open("rb") as content:
            while block := content.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()
