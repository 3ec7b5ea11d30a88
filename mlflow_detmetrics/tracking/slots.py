"""A run's evidence: the few slots that hold it, written and read."""

import math

from mlflow import MlflowClient
from mlflow.entities import Run
from msgspec.structs import replace

from ..api import evidence
from ..api.result import Result, Source
from ..errors import InputError
from . import keys
from .artifacts import Artifacts, named_by_content
from .delivery.uploads import Evidence
from .runs import set_tags
from .standing import Standing
from .timeline import Timeline


def write_slots(client: MlflowClient, run: Run, timeline: Timeline, upload: Evidence) -> None:
    """Put the evidence in those of its slots that no other evaluation has a better claim to."""
    standing, held = timeline.standing_of(upload), timeline.slots(run)
    due = [slot for slot in upload.slots if _is_due(slot, standing, held.get(slot), timeline)]
    if not due:
        return
    artifacts, prefix = Artifacts(client, run.info.artifact_uri), timeline.prefix
    folder, tags = keys.evidence_folder(prefix), dict[str, str]()
    named_once = _files_of({slot: each for slot, each in held.items() if each.file})
    predictions = evidence.with_step(upload.predictions, standing.step)
    if artifacts.can_overwrite():
        # The run's first truth is shared by all slots. A slot with another brings its own.
        truth_tag, checksum = keys.evidence_tag(prefix, "truth"), evidence.checksum(upload.truth)
        tags[truth_tag] = run.data.tags.get(truth_tag, checksum)
        for slot in due:
            truth_file = "truth.npz" if tags[truth_tag] == checksum else f"{slot}-truth.npz"
            held[slot] = replace(standing, truth_file=truth_file)
        files = {f"{slot}.npz": predictions for slot in due}
        if run.data.tags.get(truth_tag) != checksum:
            files = {held[slot].truth_file: upload.truth for slot in due} | files
        for name, content in files.items():
            artifacts.replace(f"{folder}/{name}", content)
    else:
        truth_file = named_by_content("truth.npz", upload.truth)
        file = named_by_content(f"step-{standing.step}.npz", predictions)
        held |= dict.fromkeys(due, replace(standing, file=file, truth_file=truth_file))
        for name, content in {truth_file: upload.truth, file: predictions}.items():
            if name not in named_once:
                artifacts.add(f"{folder}/{name}", content)
    tags |= {keys.evidence_tag(prefix, slot): held[slot].tag() for slot in due}
    set_tags(client, run, tags)
    for name in named_once - _files_of(held):
        artifacts.delete(f"{folder}/{name}")


def read_slot(client: MlflowClient, run: Run, prefix: str, slot: str, held: Standing) -> Result:
    origin = f"The evidence of run {run.info.run_id} ({prefix}, step {held.step})"
    artifacts = Artifacts(client, run.info.artifact_uri)
    paths = [f"{keys.evidence_folder(prefix)}/{name}" for name in _files(slot, held)]
    # Older servers answer a request for a missing file with 500, which is retried for minutes.
    if not all(map(artifacts.has, paths)):
        raise InputError(f"{origin} is missing from its artifacts. Log that evaluation again.")
    result, step = evidence.unpack_evidence(evidence.Evidence(*map(artifacts.read, paths)), origin)
    is_as_tagged = math.isclose(result.summary["mAP"] or 0, held.mean_ap or 0, abs_tol=1e-9)
    if step != held.step or not is_as_tagged:
        raise InputError(
            f"{origin} has been replaced by another evaluation's, of step {step}. Try "
            "again. If the job that logged it has died, run `mlflow-detmetrics sync` first."
        )
    result.source = Source(run.info.run_id, run.info.run_name, prefix, step)
    return result


def _is_due(slot: str, standing: Standing, holder: Standing | None, timeline: Timeline) -> bool:
    if standing.is_same(holder):
        return False
    if slot == "best":
        return standing.is_same(timeline.best)
    if slot == "checkpoint":
        kept = timeline.checkpoint
        return kept is None or timeline.age(standing) >= timeline.age(kept)
    return holder is None or standing.place > holder.place


def _files_of(slots: dict[str, Standing]) -> set[str]:
    return {name for slot, held in slots.items() for name in _files(slot, held)}


def _files(slot: str, held: Standing) -> tuple[str, str]:
    """The names of the truth and the predictions. A tag must not lead out of the folder."""
    return keys.key_part(held.truth_file), keys.key_part(held.file or f"{slot}.npz")
