"""Where logged data goes: a tracking store, a workspace, and a run in it."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mlflow
import msgspec
from mlflow.tracking.default_experiment.registry import get_experiment_id
from mlflow.utils.uri import resolve_uri_if_local
from mlflow.utils.workspace_context import get_request_workspace, set_server_request_workspace
from mlflow.utils.workspace_utils import DEFAULT_WORKSPACE_NAME

_SQLITE = "sqlite:///"


class Address(msgspec.Struct, frozen=True, kw_only=True):
    """A run that exists or, without `run_id`, one to start as soon as the store answers."""

    tracking_uri: str
    workspace: str = ""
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
    """The given run, else the active one, else a new one. Asks no server.

    Naming an experiment or a run asks for a new one, whatever is active.
    """
    uri = absolute_uri(tracking_uri or mlflow.get_tracking_uri())
    workspace = get_request_workspace() or ""
    if run_id is None and not (experiment_name or run_name):
        run_id = _active_run_id() or os.environ.get("MLFLOW_RUN_ID") or None
    if run_id is not None:
        return Address(tracking_uri=uri, workspace=workspace, run_id=run_id)
    # `mlflow.set_experiment` publishes its choice as MLFLOW_EXPERIMENT_ID.
    experiment_id = None if experiment_name else os.environ.get("MLFLOW_EXPERIMENT_ID")
    if not (experiment_name or experiment_id):
        experiment_name = os.environ.get("MLFLOW_EXPERIMENT_NAME")
        experiment_id = None if experiment_name else get_experiment_id()  # A notebook has its own.
    return Address(
        tracking_uri=uri,
        workspace=workspace,
        run_name=run_name,
        experiment_name=experiment_name,
        experiment_id=experiment_id,
    )


def choose_store(tracking_uri: str | None, registry_uri: str | None, workspace: str | None) -> None:
    """For a command: set what its options name, for the rest of the process."""
    if registry_uri:
        mlflow.set_registry_uri(with_known_credentials(registry_uri))
    if tracking_uri:
        mlflow.set_tracking_uri(with_known_credentials(tracking_uri))
    if workspace:
        mlflow.set_workspace(workspace)


def with_known_credentials(uri: str) -> str:
    """A configured URI, if `uri` is that one without its credentials. They go to no other."""
    configured = map(absolute_uri, (mlflow.get_tracking_uri(), mlflow.get_registry_uri()))
    return next((each for each in configured if public_uri(each) == uri), uri)


@contextmanager
def in_workspace(workspace: str) -> Iterator[None]:
    """Have this thread's requests go to `workspace`, whichever the process has chosen since."""
    if not (workspace or get_request_workspace()):
        yield
        return
    # Unlike `mlflow.set_workspace`, this leaves the environment and the other threads alone.
    token = set_server_request_workspace(workspace or DEFAULT_WORKSPACE_NAME)
    try:
        yield
    finally:
        token.var.reset(token)


def absolute_uri(uri: str) -> str:
    """A store on disk must still be found after a change of directory, and by `sync`."""
    if uri.startswith(_SQLITE):
        return _SQLITE + str(Path(uri.removeprefix(_SQLITE)).absolute())
    return uri if uri == "databricks-uc" else resolve_uri_if_local(uri)


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def public_uri(uri: str) -> str:
    """`uri` without the parts that can hold credentials: user, password and query."""
    return _split_credentials(uri)[0]


def without_credentials(message: str, uri: str) -> str:
    """`message` without the credentials of `uri`, or of any other URL in it."""
    for secret in filter(None, _split_credentials(uri)[1]):
        message = message.replace(secret, "***")
    return re.sub(r"(?<=://)[^/\s]*@|\?[^\s'\"]*=[^\s'\"]*", "", message)


def _active_run_id() -> str | None:
    """This thread's, or else the main thread's, for which a thread without a run is working."""
    active, main = mlflow.active_run(), threading.main_thread()
    if active is None and threading.current_thread() is not main:
        stacks = mlflow.tracking.fluent._active_run_stack.get_all_thread_values()
        active = next(reversed(stacks.get(main.ident or 0, [])), None)
    return active.info.run_id if active else None


def _split_credentials(uri: str) -> tuple[str, list[str]]:
    """Not with `urlsplit`: a database's password can hold `/` or `?`, and its query `@`."""
    scheme, separator, rest = uri.partition("://")
    if not separator or scheme in ("sqlite", "file"):
        return uri, []
    path = re.search(r"/[^?@]*\?\w+=", rest)
    login = rest[: path.start() if path else None].rpartition("@")[0]
    place, _, query = rest.removeprefix(f"{login}@").partition("?")
    return f"{scheme}://{place}", [login, login.partition(":")[2], query]
