"""Starts, finds and ends runs."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from urllib.parse import urlencode

from mlflow import MlflowClient
from mlflow.entities import Run, RunStatus, RunTag, ViewType
from mlflow.exceptions import MlflowException
from mlflow.protos.service_pb2 import GetRun
from mlflow.tracking.context.registry import resolve_tags
from mlflow.utils.mlflow_tags import MLFLOW_GIT_REPO_URL, MLFLOW_SOURCE_NAME, MLFLOW_SOURCE_TYPE
from mlflow.utils.proto_json_utils import parse_dict
from mlflow.utils.workspace_context import get_request_workspace

from ...data.file_names import base_name
from ...errors import InputError, quote
from .address import Address, public_uri
from .failures import is_absence, probe
from .store import all_pages

QUEUE_TAG = "detmetrics.queue"
_EXPERIMENTS_PER_SEARCH = 100


class RunNotFoundError(InputError):
    """MLflow does not show the run. It may exist all the same, as in another workspace."""


class RunDeletedError(InputError):
    """MLflow says that the run is deleted."""


def context_tags() -> dict[str, str]:
    """The user, source and commit that `mlflow.start_run` records, less the local folders."""
    tags = {name: str(value) for name, value in resolve_tags().items()}
    if tags.get(MLFLOW_SOURCE_TYPE) == "LOCAL":
        tags[MLFLOW_SOURCE_NAME] = base_name(tags.get(MLFLOW_SOURCE_NAME, ""))
    remote = tags.pop(MLFLOW_GIT_REPO_URL, "")
    if remote.startswith(("http://", "https://", "ssh://", "git@")):
        tags[MLFLOW_GIT_REPO_URL] = public_uri(remote)
    return tags


def start_run(
    client: MlflowClient, address: Address, tags: Mapping[str, str], timestamp: int, *, again: bool
) -> Run:
    """Start a run that dates from `timestamp`, however long an outage has held it up.

    Args:
        again: An earlier try may have started it, with the answer lost on the way.
    """
    experiment_id = address.experiment_id or "0"
    if address.experiment_name:
        experiment_id = _ensure_experiment(client, address.experiment_name)
    elif experiment_id == "0" and address.workspace:  # Ids are shared by all workspaces.
        experiment_id = _ensure_experiment(client, "Default")
    earlier = _started_for(client, [experiment_id], tags[QUEUE_TAG]) if again else None
    return earlier or client.create_run(experiment_id, timestamp, dict(tags), address.run_name)


def is_queue_name(text: str) -> bool:
    return bool(re.fullmatch(r"run-\d+-[0-9a-f]{8}", text))


def run_of_queue(client: MlflowClient, queue_name: str) -> Run:
    """The run that was started for a queue of the spool, which was named before the run was."""
    ids = [each.experiment_id for each in all_pages(client.search_experiments)]
    for at in range(0, len(ids), _EXPERIMENTS_PER_SEARCH):
        if run := _started_for(client, ids[at : at + _EXPERIMENTS_PER_SEARCH], queue_name):
            return run
    raise RunNotFoundError(
        f"In {_place(client)}, no run has been started for {queue_name}. Run "
        "`mlflow-detmetrics sync` first."
    )


def live_run(client: MlflowClient, run_id: str) -> Run:
    try:
        run = client.get_run(run_id)
    except MlflowException as error:
        if is_absence(error):
            message = f"In {_place(client)}, there is no run {quote(run_id)}."
            cure = "" if re.fullmatch("[0-9a-f]{32}", run_id) else " Give its id, not its name."
            raise RunNotFoundError(message + cure) from None
        raise
    return _unless_deleted(client, run)


def probed_run(client: MlflowClient, run_id: str) -> Run:
    """The same, by a request that also stands for `probe`."""
    query = urlencode({"run_id": run_id, "run_uuid": run_id})
    if answer := probe(client.tracking_uri, f"/api/2.0/mlflow/runs/get?{query}"):
        found = GetRun.Response()
        with suppress(Exception):  # Such as a page to log in on, which MLflow's client explains.
            parse_dict(answer.json(), found)
        if found.run.info.run_id == run_id:
            return _unless_deleted(client, Run.from_proto(found.run))
    return live_run(client, run_id)


def _unless_deleted(client: MlflowClient, run: Run) -> Run:
    if run.info.lifecycle_stage == "deleted":
        raise RunDeletedError(f"In {_place(client)}, the run {run.info.run_id} is deleted.")
    return run


def set_tags(client: MlflowClient, run: Run, tags: Mapping[str, str]) -> None:
    client.log_batch(run.info.run_id, tags=[RunTag(*tag) for tag in tags.items()], synchronous=True)


def end_run(client: MlflowClient, run: Run, status: str, timestamp: int) -> None:
    """End a run, unless a job that resumed it has ended it since."""
    if (run.info.end_time or 0) <= timestamp:
        # `set_terminated` would print the server's URI, password and all, on standard output.
        store = client._tracking_client.store
        store.update_run_info(run.info.run_id, RunStatus.from_string(status), timestamp, None)


def _place(client: MlflowClient) -> str:
    workspace = get_request_workspace()
    return public_uri(client.tracking_uri) + (f" (workspace {workspace})" if workspace else "")


def _started_for(client: MlflowClient, experiments: list[str], queue_name: str) -> Run | None:
    query = f"tags.`{QUEUE_TAG}` = '{queue_name}'"
    runs = list(all_pages(partial(client.search_runs, experiments, query, ViewType.ALL)))
    # MLflow's client repeats a request that a gateway has failed, which can leave an empty twin.
    return max(runs, key=lambda run: len(run.data.metrics), default=None)


def _ensure_experiment(client: MlflowClient, name: str) -> str:
    if found := client.get_experiment_by_name(name):
        return found.experiment_id
    try:
        return client.create_experiment(name)
    except MlflowException as error:
        is_taken = error.error_code == "RESOURCE_ALREADY_EXISTS"  # Another job has just made it.
        if is_taken and (found := client.get_experiment_by_name(name)):
            return found.experiment_id
        raise
