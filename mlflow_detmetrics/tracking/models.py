"""Finds the weights or the MLflow model that a user wants registered."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from ..errors import InputError, quote
from .address import public_uri
from .artifacts import downloaded, exists
from .failures import describe, is_outage
from .runs import live_run
from .store import all_pages


class Model(NamedTuple):
    """What is to be registered: local files, or a logged model where it is."""

    digest: str
    path: Path | None = None
    model_id: str | None = None


@contextmanager
def located(client: MlflowClient, model: str | os.PathLike[str]) -> Iterator[Model]:
    """Find `model`, because the registry would take a pointer to nothing."""
    if not isinstance(model, str | os.PathLike) or not (given := os.fspath(model)):
        raise InputError(f"model is {quote(model)}. Give the path of weights, or an MLflow URI.")
    if not re.match(r"[a-z][\w+.-]+:/", given):
        yield _local(Path(given).expanduser(), given)
        return
    missing = f"There is no model at {public_uri(given)}"
    with ExitStack() as stack:
        try:
            if logged := re.fullmatch(r"models:/(m-\w+)/?", given):
                found = _logged(client, logged[1])
            else:  # A copy, since a run's files can be overwritten after the gate has passed them.
                copy = downloaded(client, _resolved(client, given), f"{missing}.")
                found = _local(stack.enter_context(copy), given)
        except MlflowException as error:
            if is_outage(error):
                raise
            raise InputError(f"{missing}: {describe(error, given)}.") from None
        yield found


def _resolved(client: MlflowClient, uri: str) -> str:
    """`runs:/ID/NAME` can mean the run's logged model of that name, which is stored elsewhere.

    Left to itself, MLflow would first ask for it among the run's files, where it is missing.
    """
    if not (parts := re.fullmatch(r"runs:/(\w+)/([^/']+)(/.*|)", uri)):
        return uri
    run_id, name, inside = parts.groups()
    run = live_run(client, run_id)
    if not exists(client, f"{run.info.artifact_uri}/{name}{inside}"):
        search = partial(client.search_logged_models, [run.info.experiment_id], f"name = '{name}'")
        for model in all_pages(search):
            if model.source_run_id == run_id:
                return f"{model.artifact_location}{inside}"
    return uri


def _logged(client: MlflowClient, model_id: str) -> Model:
    if not client.list_logged_model_artifacts(model_id):
        raise InputError(f"The logged model {model_id} has no files. Log its weights first.")
    return Model(model_id, model_id=model_id)


def _local(path: Path, given: str) -> Model:
    try:
        return Model(_digest(path, given), path=path)
    except OSError as error:
        raise InputError(f"The weights cannot be read: {error}.") from None


def _digest(path: Path, given: str) -> str:
    files = sorted(each for each in [path, *path.rglob("*")] if each.is_file())
    if not any(file.stat().st_size for file in files):
        raise InputError(
            f"There are no weights at {quote(public_uri(given))}: it is missing or empty."
        )
    digest = hashlib.sha256()
    for file in files:
        digest.update(os.fsencode(file.relative_to(path).as_posix()))
        with file.open("rb") as content:
            while block := content.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()
