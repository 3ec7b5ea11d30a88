"""`log_batch`, without minutes of retries for a batch that a server will never take."""

import json
from collections.abc import Sequence

from mlflow import MlflowClient
from mlflow.entities import Metric, RunTag
from mlflow.protos.service_pb2 import LogBatch
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.proto_json_utils import message_to_json
from mlflow.utils.rest_utils import http_request_safe

from ..client.address import is_server

_ENDPOINT = "/api/2.0/mlflow/runs/log-batch"
_METRICS_PER_REQUEST = 900  # A request can hold 1,000 metrics and tags.
# MLflow's client also retries on 500, which is how a server reports what its database refuses.
_RETRIED_STATUSES = 408, 429, 502, 503, 504


def log_batch(
    client: MlflowClient, run_id: str, metrics: Sequence[Metric], tags: Sequence[RunTag] = ()
) -> None:
    if not is_server(client.tracking_uri):
        client.log_batch(run_id, metrics, tags=tags, synchronous=True)
        return
    for at in range(0, len(metrics) or len(tags), _METRICS_PER_REQUEST):
        points = [metric.to_proto() for metric in metrics[at : at + _METRICS_PER_REQUEST]]
        batch = LogBatch(run_id=run_id, metrics=points, tags=[t.to_proto() for t in tags if not at])
        options = {"json": json.loads(message_to_json(batch)), "retry_codes": _RETRIED_STATUSES}
        http_request_safe(get_default_host_creds(client.tracking_uri), _ENDPOINT, "POST", **options)
