"""Runs and weights to register, and what the registry then holds."""

import uuid
from pathlib import Path

import mlflow_detmetrics as dm
from mlflow_detmetrics.tracking.delivery.sender import Sender
from mlflow_detmetrics.tracking.delivery.uploads import Evidence, Numbers
from mlflow_detmetrics.tracking.evidence.packing import pack_evidence
from tests.tracking.runs import new_run


def a_run(client, *results):
    """A run with a result at each step, as `log` leaves it but for the pictures, which are slow."""
    run_id = new_run(client)
    for step, result in enumerate(results):
        add_evaluation(client, run_id, result, step)
    return run_id


def add_evaluation(client, run_id, result, step, *, roles=("best", "last")):
    mean_ap, (truth, predictions) = result.summary["mAP"], pack_evidence(result)
    timestamp = len(client.get_metric_history(run_id, "val/mAP")) + 1
    common = {"prefix": "val", "step": step, "mean_ap": mean_ap, "timestamp": timestamp}
    common["fingerprint"] = result.truth.fingerprint
    numbers = Numbers(metrics={"mAP": mean_ap}, **common)
    sender = Sender(client, client.get_run(run_id), [numbers])
    for upload in numbers, Evidence(roles=roles, truth=truth, predictions=predictions, **common):
        sender.send(client.get_run(run_id), upload)


def some_weights():
    """A file of simulated weights that no other has."""
    path = Path(f"{uuid.uuid4().hex}.pt").absolute()
    path.write_text(path.stem)
    return path


def submit(client, gate, result, **options):
    return dm.register(gate, a_run(client, result), some_weights(), **options)


def holder(client, name="detector"):
    version = client.get_registered_model(name).aliases.get("champion")
    return version and int(version)


def versions(client):
    return sorted(int(each.version) for each in client.search_model_versions())
