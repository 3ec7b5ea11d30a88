"""Links a run and its metrics to the data set and the model, as MLflow shows them."""

import json
import logging
from functools import cache
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, LoggedModelInput, Run
from mlflow.exceptions import MlflowException
from mlflow.utils.mlflow_tags import MLFLOW_DATASET_CONTEXT

from .client.failures import is_outage
from .delivery.uploads import Numbers, TruthSummary

Link = dict[str, Any]  # Arguments of a `Metric`.

_MOST_DATASETS = 20  # A truth that is drawn anew for each epoch must not flood the run.
_logger = logging.getLogger(__name__)


def link_dataset(client: MlflowClient, run: Run, prefix: str, truth: TruthSummary) -> Dataset:
    """The run's data set with the truth's fingerprint, which is added if need be."""
    linked, dataset = _datasets_of(run), _dataset(run, truth)
    if dataset not in linked and len(linked) < _MOST_DATASETS:
        use = DatasetInput(dataset, [InputTag(MLFLOW_DATASET_CONTEXT, prefix)])
        client.log_inputs(run.info.run_id, [use])
    return dataset


def model_link(client: MlflowClient, run: Run, numbers: Numbers) -> Link:
    """Nothing for a model that this store lacks, since it might then refuse the metrics."""
    if not (numbers.model_id and numbers.truth):
        return {}
    try:
        client.get_logged_model(numbers.model_id)
    except MlflowException as error:
        if is_outage(error):
            raise
        _warn_of_missing(numbers.model_id)
        return {}
    dataset = _dataset(run, numbers.truth)
    names = {"dataset_name": dataset.name, "dataset_digest": dataset.digest}
    return {"model_id": numbers.model_id, **names}


def link_model_input(client: MlflowClient, run: Run, model_id: str) -> None:
    """Show on the run's page that it has used the model, unless it has made it."""
    inputs = run.inputs.model_inputs if run.inputs else ()
    outputs = run.outputs.model_outputs if run.outputs else ()
    if model_id not in [each.model_id for each in (*inputs, *outputs)]:
        client.log_inputs(run.info.run_id, models=[LoggedModelInput(model_id)])


def _datasets_of(run: Run) -> list[Dataset]:
    return [each.dataset for each in run.inputs.dataset_inputs] if run.inputs else []


def _dataset(run: Run, truth: TruthSummary) -> Dataset:
    """It does not say where the files are."""
    profile = json.dumps({"images": truth.images, "objects": truth.objects})
    new = Dataset(truth.name, truth.fingerprint, "code", '{"tags": {}}', profile=profile)
    return next((each for each in _datasets_of(run) if each.digest == truth.fingerprint), new)


@cache
def _warn_of_missing(model_id: str) -> None:
    _logger.warning("Metrics are not linked to the model %s, which MLflow does not show.", model_id)
