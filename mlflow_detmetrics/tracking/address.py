"""Where logged data goes: a tracking store, and a run in it."""

import os
import re
import shlex
from pathlib import Path

import mlflow
import msgspec

from ..errors import InputError, quote

_SQLITE = "sqlite:///"
_LOCAL_UI = "http://127.0.0.1:5000"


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
    """The given run, else this thread's active one, else a new one. Asks no server."""
    if not isinstance(run_id, str | None):
        raise InputError(f"run_id is {quote(run_id)}. Give a run's id, such as run.info.run_id.")
    uri = _absolute(tracking_uri or mlflow.get_tracking_uri())
    if run_id is None:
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
    scheme, separator, rest = uri.partition("://")
    if not separator or scheme in ("sqlite", "file"):
        return uri
    return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"


def without_credentials(message: str, uri: str) -> str:
    """`message` without the credentials of `uri`, or of any other URL in it."""
    user, _, place = uri.partition("://")[2].rpartition("@")
    if public_uri(uri) != uri:
        for secret in filter(None, (user, user.partition(":")[2], place.partition("?")[2])):
            message = message.replace(secret, "***")
    return re.sub(r"(?<=://)[^/\s]*@|\?[^\s'\"]*=[^\s'\"]*", "", message)


def run_page(experiment_id: str | None, run_id: str | None) -> str:
    """A run in the UI's view for model training. Its default view is for language models."""
    return f"experiments/{experiment_id}/runs/{run_id}?workflowType=machine_learning"


def how_to_open(tracking_uri: str, page: str) -> str:
    """Lines that tell a person how to reach `page` of the MLflow UI."""
    uri = public_uri(tracking_uri)
    if uri.startswith(("http://", "https://")):
        return f"Open {uri.rstrip('/')}/#/{page}"
    quoted = f'"{uri}"' if os.name == "nt" else shlex.quote(uri)
    return f"Run   mlflow ui --backend-store-uri {quoted}\nOpen  {_LOCAL_UI}/#/{page}"


def _absolute(uri: str) -> str:
    """A SQLite store must still be found after a change of directory."""
    return (
        _SQLITE + str(Path(uri.removeprefix(_SQLITE)).absolute())
        if uri.startswith(_SQLITE)
        else uri
    )
