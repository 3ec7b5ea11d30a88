"""Model versions: makes one from weights or an MLflow model, with its own copy of the evidence."""

import json
from functools import partial

from mlflow import MlflowClient
from mlflow.entities import LoggedModelStatus, Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from ..api.evidence import Evidence, pack_evidence, unpack_evidence, with_step
from ..api.result import Result, Source
from ..engine.settings import options_of
from ..errors import InputError
from . import keys
from .address import current_address
from .artifacts import read_artifact, staged
from .models import Model
from .store import all_pages

_NAME_TAG, _IDENTITY_TAG = "detmetrics.name", "detmetrics.registration"
_EVIDENCE_TAG = "detmetrics.evidence"
_EVIDENCE_FILES = "truth.npz", "predictions.npz"


def our_versions(client: MlflowClient, name: str) -> list[ModelVersion]:
    """The versions of `name` that a gate has made, oldest first."""
    # By a hash of the name, because the search language cannot quote every name.
    query = f"tags.`{_NAME_TAG}` = '{keys.digest(name, 32)}'"
    versions = all_pages(partial(client.search_model_versions, query))
    return sorted((each for each in versions if each.name == name), key=lambda v: int(v.version))


def find_version(
    client: MlflowClient, name: str, model: Model, result: Result, source: Source
) -> ModelVersion | None:
    """The first version that was made of this model and evaluation."""
    identity = _identity(model, result, source)
    twins = (v for v in our_versions(client, name) if v.tags.get(_IDENTITY_TAG) == identity)
    return next(twins, None)


def ensure_version(
    client: MlflowClient, run: Run, name: str, model: Model, result: Result, source: Source
) -> tuple[ModelVersion, bool]:
    """The version for this model and evaluation, and whether it is new."""
    if existing := find_version(client, name, model, result, source):
        return existing, False
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    identity = _identity(model, result, source)
    folder = f"detmetrics/{identity}"
    model_id = _store(client, run, model, folder, pack_evidence(result), source.step)
    tags = _describing_tags(result, source) | {
        _NAME_TAG: keys.digest(name, 32),
        _IDENTITY_TAG: identity,
        _EVIDENCE_TAG: f"{model_id}/{folder}",
    }
    made = _create_version(client, name, model_id, tags)
    first = find_version(client, name, model, result, source) or made
    if first.version != made.version:  # The same registration, racing with itself.
        client.delete_model_version(name, made.version)
    return first, first.version == made.version


def result_of(client: MlflowClient, version: ModelVersion) -> Result:
    """The result that a version was registered with. Its run need not exist any more."""
    if _EVIDENCE_TAG not in version.tags:
        raise InputError("it was not registered through a gate, and has no evidence")
    model_id, _, folder = version.tags[_EVIDENCE_TAG].partition("/")
    try:
        location = f"{client.get_logged_model(model_id).artifact_location}/{folder}"
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        raise InputError("its logged model is deleted, and the evidence with it") from None
    missing = "its evidence is missing"
    files = (read_artifact(client, f"{location}/{name}", missing) for name in _EVIDENCE_FILES)
    return unpack_evidence(Evidence(*files), "its evidence")[0]


def _identity(model: Model, result: Result, source: Source) -> str:
    """A step can be logged twice, so its number alone does not identify an evaluation."""
    evaluation = f"{source.step} {result.truth.fingerprint} {result.summary['mAP'] or 0:.9f}"
    return keys.digest(f"{source.run_id} {source.prefix} {evaluation} {model.digest}", 32)


def _store(
    client: MlflowClient, run: Run, model: Model, folder: str, evidence: Evidence, step: int
) -> str:
    """Put the weights, unless they are a logged model already, and the evidence in one."""
    model_id = model.model_id
    if model_id is None:
        experiment_id, run_id = run.info.experiment_id, run.info.run_id
        model_id = client.create_logged_model(experiment_id, "detector", run_id).model_id
    paths = [f"{folder}/{name}" for name in _EVIDENCE_FILES]
    contents = evidence.truth, with_step(evidence.predictions, step)
    with staged(dict(zip(paths, contents, strict=True))) as scratch:
        client.log_model_artifacts(model_id, scratch)
    if model.path is not None:
        upload = client.log_model_artifacts if model.path.is_dir() else client.log_model_artifact
        upload(model_id, str(model.path))
        client.finalize_logged_model(model_id, LoggedModelStatus.READY)
    return model_id


def _create_version(
    client: MlflowClient, name: str, model_id: str, tags: dict[str, str]
) -> ModelVersion:
    """Its run is the model's own, as a server requires, and need not be the evaluation's."""
    logged = client.get_logged_model(model_id)
    # A database registry looks `models:/` up in the process's current store, not in the client's.
    is_current = client.tracking_uri == current_address().tracking_uri
    uri = logged.model_uri if is_current else logged.artifact_location
    return client.create_model_version(name, uri, logged.source_run_id, tags, model_id=model_id)


def _describing_tags(result: Result, source: Source) -> dict[str, str]:
    tags = {key: repr(value) for key, value in result.summary.items() if value is not None}
    tags |= {"run_id": source.run_id, "prefix": source.prefix, "step": str(source.step)}
    tags["fingerprint"] = result.truth.fingerprint
    tags["settings"] = json.dumps(options_of(result.protocol))
    return {f"detmetrics.{name}": value for name, value in tags.items()}
