"""Stores a model's files for the registry, with a copy of the evidence that it is ranked by."""

import posixpath
import re
from typing import NamedTuple

from mlflow.entities import LoggedModel, LoggedModelStatus, Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from ..errors import InputError
from ..scoring.result import Result
from ..serving.package import as_logged
from ..tracking import keys
from ..tracking.client.artifacts import Artifacts, downloaded
from ..tracking.evidence.packing import Evidence, pack_evidence, unpack_evidence, with_step
from ..tracking.models import EVIDENCE_FOLDER, MLMODEL, Model
from .candidate import Candidate
from .registry import RegisteredModel

_EVIDENCE_FILES = "truth.npz", "predictions.npz"
_OWNER_TAG = "detmetrics.registration"
# How stores without logged models, such as MLflow 2 and Azure ML, answer a request for one.
_UNSUPPORTED = "ENDPOINT_NOT_FOUND", "NOT_FOUND", "NOT_IMPLEMENTED", "FEATURE_DISABLED"


class Stored(NamedTuple):
    """Where a model's files are: in a logged model, or else among the artifacts of a run."""

    location: str
    run_id: str | None
    model_id: str | None
    evidence_folder: str


def store_model(candidate: Candidate, model: Model, identity: str) -> Stored:
    """Each path has only one content, so a retry takes up the work where an earlier try left it."""
    client, run, source = candidate.registered.client, candidate.run, candidate.source
    folder = f"{EVIDENCE_FOLDER}/{identity}"
    if model.model_id:
        logged: LoggedModel | None = client.get_logged_model(model.model_id)
    else:
        logged = _own_logged_model(candidate.registered, run, identity)
    if logged is None:
        location = f"{run.info.artifact_uri}/{keys.folder(source.prefix)}/gate/{identity}"
        stored = Stored(location, run.info.run_id, None, folder)
    else:
        stored = Stored(logged.artifact_location, logged.source_run_id, logged.model_id, folder)
    artifacts = Artifacts(client, stored.location)
    truth, found = pack_evidence(candidate.result, for_ranking=True)
    for name, content in zip(_EVIDENCE_FILES, (truth, with_step(found, source.step)), strict=True):
        artifacts.add(f"{folder}/{name}", content)
    for path, file in model.files.items():
        if path == MLMODEL and (ours := as_logged(model, stored.model_id, stored.run_id)):
            artifacts.add(path, ours)
        elif not path.startswith(f"{EVIDENCE_FOLDER}/"):  # That of an earlier registration.
            artifacts.add_file(file, posixpath.dirname(path))
    if logged is not None and not model.model_id:
        client.finalize_logged_model(logged.model_id, LoggedModelStatus.READY)
    return stored


def result_of(registered: RegisteredModel, version: ModelVersion) -> Result:
    """The result that a version was registered with. Its run need not exist any more."""
    if (tag := registered.tag(version, "evidence")) is None:
        raise InputError("it was not registered through a gate, and has no evidence")
    client, folder = registered.client, tag.partition("/")[2]
    missing = InputError("its evidence is missing")
    if registered.registry_uri.startswith("databricks"):  # Only its own client can read its copy.
        uri = f"models:/{version.name}/{version.version}/{folder}"
        with downloaded(client, uri, str(missing)) as copy:
            files = [(copy / name).read_bytes() for name in _EVIDENCE_FILES]
    else:
        location = client.get_model_version_download_uri(version.name, version.version)
        artifacts, paths = Artifacts(client, location), [f"{folder}/{n}" for n in _EVIDENCE_FILES]
        if not all(map(artifacts.has, paths)):
            raise missing
        files = list(map(artifacts.read, paths))
    return unpack_evidence(Evidence(*files), "its evidence")[0]


def _own_logged_model(registered: RegisteredModel, run: Run, identity: str) -> LoggedModel | None:
    """The one for this registration, made now if need be. None where the store has none."""
    client, experiment_id = registered.client, run.info.experiment_id
    owner = keys.digest(registered.name + identity, 32)
    name = registered.name.rpartition(".")[2] if registered.is_in_unity_catalog else registered.name
    try:
        earlier = client.search_logged_models([experiment_id], f"tags.`{_OWNER_TAG}` = '{owner}'")
        return next(iter(earlier), None) or client.create_logged_model(
            experiment_id, re.sub(r"""[.%"']""", "_", name), run.info.run_id, {_OWNER_TAG: owner}
        )
    except MlflowException as error:
        if error.error_code in _UNSUPPORTED:
            return None
        raise
