"""Makes a registered model show on MLflow's Models page, with its version, metrics and data set."""

import json

from mlflow.entities import LoggedModel, LoggedModelOutput, Metric, Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.utils.mlflow_tags import MLFLOW_MODEL_VERSIONS
from mlflow.utils.uri import is_local_uri

from ..tracking.delivery.uploads import TruthSummary
from ..tracking.links import link_dataset
from ..tracking.metric_root import known_root
from .candidate import Candidate

_BESIDES_THE_SUMMARY = "precision", "recall", "f1", "score_threshold", "latency_ms"


def link_model(candidate: Candidate, model_id: str, version: ModelVersion) -> None:
    """Add whichever links are missing, so that a retry completes what an earlier try began."""
    client, source = candidate.registered.client, candidate.source
    model, run = client.get_logged_model(model_id), client.get_run(source.run_id)
    listed = json.loads(model.tags.get(MLFLOW_MODEL_VERSIONS, "[]"))
    if (version.name, str(version.version)) not in [(v["name"], str(v["version"])) for v in listed]:
        listed.append({"name": version.name, "version": version.version})
        client.set_logged_model_tags(model_id, {MLFLOW_MODEL_VERSIONS: json.dumps(listed)})
    outputs = [each.model_id for each in run.outputs.model_outputs] if run.outputs else []
    if model.source_run_id == source.run_id and model_id not in outputs:
        client.log_outputs(source.run_id, [LoggedModelOutput(model_id, source.step)])
    if not is_local_uri(client.tracking_uri):  # A plain folder would keep each point twice.
        points = _metrics(candidate, run, model)
        client.log_batch(source.run_id, points, synchronous=True)


def _metrics(candidate: Candidate, run: Run, model: LoggedModel) -> list[Metric]:
    """The run's own points, timestamp and all: any other would be a second point in its charts."""
    client, result, source = candidate.registered.client, candidate.result, candidate.source
    root = known_root(run, source.prefix)
    wanted = [f"{root}/{name}" for name in (*result.summary, *_BESIDES_THE_SUMMARY)]
    points = {
        key: [p for p in client.get_metric_history(source.run_id, key) if p.step == source.step]
        for key in wanted
        if key in run.data.metrics
    }
    mean_ap = result.summary["mAP"] or 0
    of_map = points.get(f"{root}/mAP", [])
    judged = min(of_map, key=lambda p: (abs(p.value - mean_ap), -p.timestamp), default=None)
    if judged is None:
        return []
    dataset = link_dataset(client, run, source.prefix, TruthSummary.of(result.truth))
    known = {(each.key, each.step, each.timestamp) for each in model.metrics or ()}
    owner = {"model_id": model.model_id, "dataset_name": dataset.name}
    return [
        Metric(key, p.value, p.timestamp, p.step, dataset_digest=dataset.digest, **owner)
        for key, at_step in points.items()
        for p in at_step
        if p.timestamp == judged.timestamp and (key, p.step, p.timestamp) not in known
    ]
