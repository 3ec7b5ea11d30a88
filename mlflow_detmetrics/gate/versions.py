"""Model versions: finds or makes the one for a model and an evaluation."""

from contextlib import ExitStack

from mlflow.entities.model_registry import ModelVersion

from ..scoring.result import Result, Source
from ..serving.runtime.settings import Settings
from ..tracking import keys
from ..tracking.client.address import current_address
from ..tracking.client.artifacts import downloaded
from ..tracking.models import Model
from ..tracking.prefixes import settings_tag
from .candidate import Candidate
from .model_storage import Stored, store_model
from .registry import RegisteredModel

_SUMMARY_TAGS_IN_UNITY_CATALOG = 3  # A version can have as few as 20 tags there.


def find_version(candidate: Candidate, model: Model) -> ModelVersion | None:
    """The first version that was made of this model and evaluation."""
    return next(iter(_versions_of(candidate.registered, _identity(candidate, model))), None)


def create_version(
    candidate: Candidate, model: Model, settings: Settings | None, description: str
) -> tuple[ModelVersion, bool]:
    """The version for this model and evaluation, and whether this call is the one that made it."""
    registered, identity = candidate.registered, _identity(candidate, model)
    registered.create()
    stored = store_model(candidate, model, identity)
    tags = _describing_tags(registered, candidate.result, candidate.source) | {
        "registration": identity,
        "evidence": f"{stored.model_id or ''}/{stored.evidence_folder}",
    }
    if settings:
        tags |= {"flavor": settings.flavor, "score_threshold": repr(settings.score_threshold)}
    made = _register(registered, stored, tags, description)
    # The same registration may race with itself, and MLflow's client repeats a failed request.
    first, *twins = _versions_of(registered, identity) or [made]
    if any(str(each.version) == str(made.version) for each in twins):
        registered.client.delete_model_version(registered.name, made.version)
    return first, str(first.version) == str(made.version)


def logged_model_of(registered: RegisteredModel, version: ModelVersion) -> str:
    """The id of the logged model that has the version's files. Empty if none has."""
    return (registered.tag(version, "evidence") or "").partition("/")[0]


def _versions_of(registered: RegisteredModel, identity: str) -> list[ModelVersion]:
    return [v for v in registered.versions() if registered.tag(v, "registration") == identity]


def _identity(candidate: Candidate, model: Model) -> str:
    """A step can be logged twice, so its number alone does not identify an evaluation."""
    result, source = candidate.result, candidate.source
    evaluation = f"{source.step} {result.truth.fingerprint} {result.summary['mAP'] or 0:.9f}"
    return keys.digest(f"{source.run_id} {source.prefix} {evaluation} {model.digest}", 32)


def _register(
    registered: RegisteredModel, stored: Stored, tags: dict[str, str], description: str
) -> ModelVersion:
    """Its run is the model's own, as a server requires, and need not be the evaluation's."""
    client = registered.client
    # A database registry looks `models:/` up in the process's current store, not in the client's.
    is_found = registered.registry_uri == current_address().tracking_uri
    is_found |= registered.registry_uri.startswith("databricks")
    with ExitStack() as stack:
        copy = None
        if registered.is_in_unity_catalog:  # Left to make its own, it deletes a local original.
            copy = str(stack.enter_context(downloaded(client, stored.location, "It has no files.")))
        return client._create_model_version(
            registered.name,
            f"models:/{stored.model_id}" if stored.model_id and is_found else stored.location,
            stored.run_id,
            {registered.tag_key(name): value for name, value in tags.items()},
            description=description,
            local_model_path=copy,
            model_id=stored.model_id,
        )


def _describing_tags(registered: RegisteredModel, result: Result, source: Source) -> dict[str, str]:
    summary = [(key, repr(value)) for key, value in result.summary.items() if value is not None]
    most = _SUMMARY_TAGS_IN_UNITY_CATALOG if registered.is_in_unity_catalog else None
    timed = {} if result.latency_ms is None else {"latency_ms": repr(result.latency_ms)}
    return {
        **dict(summary[:most]),
        **timed,
        "run_id": source.run_id,
        "prefix": source.prefix,
        "step": str(source.step),
        "fingerprint": result.truth.fingerprint,
        "settings": settings_tag(result.protocol),
    }
