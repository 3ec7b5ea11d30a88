"""Where logged data goes: a tracking store, and a run in it."""

import os
import re
from pathlib import Path

import mlflow
import msgspec
from mlflow.utils.uri import resolve_uri_if_local

from ..errors import InputError, quote

_SQLITE = "sqlite:///"


class Address(msgspec.Struct, frozen=True, kw_only=True):
    """A run that exists or, without `run_id`, one to start as soon as the store answers."""

    tracking_uri: str
    run_id: str | None = None
    run_name: str | None = None
    experiment_name: str | None = None
    experiment_id: str | None = None


def current_address(
    run_id: str | None = None,
    *,
    tracking_uri: str | None = None,
    experiment_name: str | None = None,
    run_name: str | None = None,
) -> Address:
    """The given run, else this thread's active one, else a new one. Asks no server.

    Naming an experiment or a run asks for a new one, whatever is active.
    """
    if not isinstance(run_id, str | None):
        raise InputError(f"run_id is {quote(run_id)}. Give a run's id, such as run.info.run_id.")
    uri = _absolute(tracking_uri or mlflow.get_tracking_uri())
    if run_id is None and not (experiment_name or run_name):
        active = mlflow.active_run()
        run_id = active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID") or None
    if run_id is not None:
        return Address(tracking_uri=uri, run_id=run_id)
    # `mlflow.set_experiment` publishes its choice as MLFLOW_EXPERIMENT_ID.
    experiment_id = None if experiment_name else os.environ.get("MLFLOW_EXPERIMENT_ID")
    if not (experiment_name or experiment_id):
        experiment_name = os.environ.get("MLFLOW_EXPERIMENT_NAME")
    return Address(
        tracking_uri=uri,
        run_name=run_name,
        experiment_name=experiment_name,
        experiment_id=experiment_id,
    )


def public_uri(uri: str) -> str:
    """`uri` without the parts that can hold credentials: user, password and query."""
    return _split_credentials(uri)[0]


def without_credentials(message: str, uri: str) -> str:
    """`message` without the credentials of `uri`, or of any other URL in it."""
    for secret in filter(None, _split_credentials(uri)[1]):
        message = message.replace(secret, "***")
    return re.sub(r"(?<=://)[^/\s]*@|\?[^\s'\"]*=[^\s'\"]*", "", message)


def _split_credentials(uri: str) -> tuple[str, list[str]]:
    """Not with `urlsplit`: a database's password can hold `/` or `?`, and its query `@`."""
    scheme, separator, rest = uri.partition("://")
    if not separator or scheme in ("sqlite", "file"):
        return uri, []
    path = re.search(r"/[^?@]*\?\w+=", rest)
    login = rest[: path.start() if path else None].rpartition("@")[0]
    place, _, query = rest.removeprefix(f"{login}@").partition("?")
    return f"{scheme}://{place}", [login, login.partition(":")[2], query]


def _absolute(uri: str) -> str:
    """A store on disk must still be found after a change of directory, and by `sync`."""
    if uri.startswith(_SQLITE):
        return _SQLITE + str(Path(uri.removeprefix(_SQLITE)).absolute())
    return resolve_uri_if_local(uri)
