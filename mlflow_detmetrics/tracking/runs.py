"""Starts, reads and ends runs."""

from mlflow import MlflowClient
from mlflow.entities import Metric, Run, RunStatus
from mlflow.exceptions import MlflowException

from ..errors import InputError, quote
from .address import Address, public_uri
from .failures import is_absence
from .keys import evaluation_keys


class RunGoneError(InputError):
    """The run is deleted, or never existed."""


def start_run(client: MlflowClient, address: Address, timestamp: int) -> Run:
    """The run dates from `timestamp`, however long an outage has held it up."""
    experiment_id = address.experiment_id or "0"
    if address.experiment_name:
        experiment_id = _ensure_experiment(client, address.experiment_name)
    return client.create_run(experiment_id, timestamp, run_name=address.run_name)


def live_run(client: MlflowClient, run_id: str) -> Run:
    store = public_uri(client.tracking_uri)
    try:
        run = client.get_run(run_id)
    except MlflowException as error:
        if is_absence(error):
            raise RunGoneError(f"In {store}, there is no run {quote(run_id)}.") from None
        raise
    if run.info.lifecycle_stage == "deleted":
        raise RunGoneError(f"In {store}, the run {run_id} is deleted.")
    return run


def evaluation_points(client: MlflowClient, run: Run, prefix: str) -> list[Metric]:
    """A point for each evaluation that the run has under `prefix`, oldest first."""
    logged = [key for key in evaluation_keys(prefix) if key in run.data.metrics]
    points = [point for key in logged for point in client.get_metric_history(run.info.run_id, key)]
    return sorted(points, key=lambda point: point.timestamp)


def end_run(client: MlflowClient, run: Run, status: str, timestamp: int) -> None:
    """End a run, unless a job that resumed it has ended it since."""
    if (run.info.end_time or 0) <= timestamp:
        # `set_terminated` would print the server's URI, password and all, on standard output.
        store = client._tracking_client.store
        store.update_run_info(run.info.run_id, RunStatus.from_string(status), timestamp, None)


def _ensure_experiment(client: MlflowClient, name: str) -> str:
    if found := client.get_experiment_by_name(name):
        return found.experiment_id
    try:
        return client.create_experiment(name)
    except MlflowException as error:
        # Another job may have just created it.
        if error.error_code == "RESOURCE_ALREADY_EXISTS" and (
            found := client.get_experiment_by_name(name)
        ):
            return found.experiment_id
        raise
