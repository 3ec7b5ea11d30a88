"""Writes and reads the evidence that a run keeps: of its last step, best mAP and checkpoint."""

import math

from mlflow import MlflowClient
from mlflow.entities import Run
from msgspec.structs import replace

from ...errors import InputError
from ...scoring.result import Result, Source
from .. import keys
from ..client.artifacts import Artifacts, named_by_content
from ..client.runs import set_tags
from ..delivery.uploads import Evidence
from ..history import History
from ..records import Record
from . import packing


def write_evidence(client: MlflowClient, run: Run, history: History, upload: Evidence) -> None:
    """Keep the evidence in those of its roles that no later or better evaluation has."""
    record, held = history.record_of(upload), history.kept(run)
    due = [role for role in upload.roles if _is_due(role, record, held.get(role), history)]
    if not due:
        return
    artifacts, prefix = Artifacts(client, run.info.artifact_uri), history.prefix
    folder, tags = keys.evidence_folder(prefix), dict[str, str]()
    named_once = _files_of({role: each for role, each in held.items() if each.file})
    predictions = packing.with_step(upload.predictions, record.step)
    if artifacts.can_overwrite():
        # The run's first truth is shared by all roles. A role with another brings its own.
        truth_tag, checksum = keys.evidence_tag(prefix, "truth"), packing.checksum(upload.truth)
        tags[truth_tag] = run.data.tags.get(truth_tag, checksum)
        for role in due:
            truth_file = "truth.npz" if tags[truth_tag] == checksum else f"{role}-truth.npz"
            held[role] = replace(record, truth_file=truth_file)
        files = {f"{role}.npz": predictions for role in due}
        if run.data.tags.get(truth_tag) != checksum:
            files = {held[role].truth_file: upload.truth for role in due} | files
        for name, content in files.items():
            artifacts.replace(f"{folder}/{name}", content)
    else:
        truth_file = named_by_content("truth.npz", upload.truth)
        file = named_by_content(f"step-{record.step}.npz", predictions)
        held |= dict.fromkeys(due, replace(record, file=file, truth_file=truth_file))
        for name, content in {truth_file: upload.truth, file: predictions}.items():
            if name not in named_once:
                artifacts.add(f"{folder}/{name}", content)
    tags |= {keys.evidence_tag(prefix, role): held[role].tag() for role in due}
    set_tags(client, run, tags)
    for name in named_once - _files_of(held):
        artifacts.delete(f"{folder}/{name}")


def read_evidence(client: MlflowClient, run: Run, prefix: str, role: str, held: Record) -> Result:
    origin = f"The evidence of run {run.info.run_id} ({prefix}, step {held.step})"
    artifacts = Artifacts(client, run.info.artifact_uri)
    paths = [f"{keys.evidence_folder(prefix)}/{name}" for name in _files(role, held)]
    # Older servers answer a request for a missing file with 500, which is retried for minutes.
    if not all(map(artifacts.has, paths)):
        raise InputError(f"{origin} is missing from its artifacts. Log that evaluation again.")
    result, step = packing.unpack_evidence(packing.Evidence(*map(artifacts.read, paths)), origin)
    is_as_tagged = math.isclose(result.summary["mAP"] or 0, held.mean_ap or 0, abs_tol=1e-9)
    if step != held.step or not is_as_tagged:
        raise InputError(
            f"{origin} has been replaced by another evaluation's, of step {step}. Try "
            "again. If the job that logged it has died, run `mlflow-detmetrics sync` first."
        )
    result.source = Source(run.info.run_id, run.info.run_name, prefix, step)
    return result


def _is_due(role: str, record: Record, current: Record | None, history: History) -> bool:
    if record.is_same(current):
        return False
    if role == "best":
        return record.is_same(history.best)
    if role == "checkpoint":
        kept = history.checkpoint
        return kept is None or history.age(record) >= history.age(kept)
    return current is None or record.place > current.place


def _files_of(roles: dict[str, Record]) -> set[str]:
    return {name for role, held in roles.items() for name in _files(role, held)}


def _files(role: str, held: Record) -> tuple[str, str]:
    """The names of the truth and the predictions. A tag must not lead out of the folder."""
    return keys.key_part(held.truth_file), keys.key_part(held.file or f"{role}.npz")
