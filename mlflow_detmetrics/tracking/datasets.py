"""The truth, as MLflow shows it beside runs and models. It does not say where the files are."""

import json

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Run
from mlflow.utils.mlflow_tags import MLFLOW_DATASET_CONTEXT

from .delivery.uploads import TruthSummary

_MOST_DATASETS = 20  # A truth that is drawn anew for each epoch must not flood the run.


def link_dataset(client: MlflowClient, run: Run, prefix: str, truth: TruthSummary) -> Dataset:
    """The run's data set with the truth's fingerprint, which is added if need be."""
    linked = [each.dataset for each in run.inputs.dataset_inputs] if run.inputs else []
    if known := next((each for each in linked if each.digest == truth.fingerprint), None):
        return known
    profile = json.dumps({"images": truth.images, "objects": truth.objects})
    dataset = Dataset(truth.name, truth.fingerprint, "code", '{"tags": {}}', profile=profile)
    if len(linked) < _MOST_DATASETS:
        use = DatasetInput(dataset, [InputTag(MLFLOW_DATASET_CONTEXT, prefix)])
        client.log_inputs(run.info.run_id, [use])
    return dataset
