"""`load`: a logged result again, from its evidence."""

import math
import numbers

from mlflow import MlflowClient
from mlflow.entities import Run

from ..api.evidence import Evidence, unpack_evidence
from ..api.result import Result, Source
from ..errors import InputError, examples, quote
from . import keys
from .address import current_address
from .artifacts import read_artifact
from .logging import flush
from .runs import evaluation_points, live_run
from .slots import SLOTS
from .standing import Score, Standing
from .store import connected


def load(run_id: str, *, prefix: str = "val", step: int | str = "last") -> Result:
    """Rebuild a logged result, with no model and no data set.

    To score it by other rules, pass its `truth` and `predictions` to `evaluate`.

    Args:
        prefix: The evaluation's whole prefix, such as `val` or `val/segm`.
        step: `"last"`, `"best"`, `"checkpoint"`, or the number of one of those steps.

    Raises:
        InputError: The run has no such evidence, or it is damaged, or of a newer format.
        TrackingError: MLflow cannot be reached, or refuses.
    """
    address = current_address(str(run_id))
    flush(address)
    with connected(address.tracking_uri) as client:
        return load_from(client, live_run(client, str(run_id)), str(prefix), step)


def load_from(client: MlflowClient, run: Run, prefix: str, step: int | str) -> Result:
    slot, standing = _choose_slot(client, run, prefix, step)
    origin = f"The evidence of run {run.info.run_id} ({prefix}, step {standing.step})"
    folder = f"{run.info.artifact_uri}/{keys.evidence_folder(prefix)}"
    names = keys.key_part(standing.truth_file), f"{slot}.npz"
    missing = f"{origin} is missing from its artifacts. Log that evaluation again."
    files = [read_artifact(client, f"{folder}/{name}", missing) for name in names]
    result, stored_step = unpack_evidence(Evidence(*files), origin)
    is_as_tagged = math.isclose(result.summary["mAP"] or 0, standing.mean_ap or 0, abs_tol=1e-9)
    if stored_step != standing.step or not is_as_tagged:
        raise InputError(
            f"{origin} has been replaced by another evaluation's, of step {stored_step}. Try "
            "again. If the job that logged it has died, run `mlflow-detmetrics sync` first."
        )
    result.source = Source(run.info.run_id, run.info.run_name, prefix, stored_step)
    return result


def evaluations_in(client: MlflowClient, run: Run, prefix: str) -> list[Score]:
    """A run's distinct evaluations: any that only a slot holds, then the rest, oldest first."""
    defined, _ = keys.evaluation_keys(prefix)
    logged = [
        (point.step, point.value if point.key == defined else None)
        for point in evaluation_points(client, run, prefix)
    ]
    kept = [standing.score for standing in _held_slots(run, prefix).values()]
    return list(dict.fromkeys(reversed(kept + logged)))[::-1]


def _held_slots(run: Run, prefix: str) -> dict[str, Standing]:
    found = {slot: Standing.read(run.data.tags, keys.evidence_tag(prefix, slot)) for slot in SLOTS}
    return {slot: standing for slot, standing in found.items() if standing is not None}


def _choose_slot(
    client: MlflowClient, run: Run, prefix: str, step: int | str
) -> tuple[str, Standing]:
    if step not in SLOTS and not isinstance(step, numbers.Integral):
        raise InputError(f"step is {quote(step)}. Give a number, or one of {examples(SLOTS)}.")
    if not (held := _held_slots(run, prefix)):
        raise _no_evidence(run, prefix)
    meant = _meant(client, run, prefix, step)
    for slot in sorted(held, key=lambda slot: slot != step):
        if held[slot].score == meant or (meant is None and slot == step):
            return slot, held[slot]
    wanted = f"step {step}" if meant is None else f"step {meant[0]} (mAP {meant[1] or 0:.4f})"
    kept = ", ".join(f"{standing.step} ({slot})" for slot, standing in held.items())
    raise InputError(
        f"Run {run.info.run_id} has no evidence of {wanted}. It keeps the steps {kept}. "
        "To keep another, log it with checkpoint=True."
    )


def _meant(client: MlflowClient, run: Run, prefix: str, step: int | str) -> Score | None:
    """The evaluation that the scalars call `step`, because a slot can lag behind them."""
    if step == "checkpoint":
        return None
    if step == "best":
        best = Standing.read(run.data.tags, keys.tag_key(prefix, "best"))
        return best.score if best else None
    number = run.data.tags.get(keys.tag_key(prefix, "last_step")) if step == "last" else step
    scores = [each for each in evaluations_in(client, run, prefix) if str(each[0]) == str(number)]
    if step != "last" and len(scores) > 1:
        raise InputError(
            f"Run {run.info.run_id} has {len(scores)} different evaluations at step {step}. "
            f"Name the one that you mean by one of {examples(SLOTS)}, or log it at a new step."
        )
    return scores[-1] if scores else None


def _no_evidence(run: Run, prefix: str) -> InputError:
    ending = "/best/mAP"
    logged = [key.removesuffix(ending) for key in run.data.metrics if key.endswith(ending)]
    if prefix in logged:
        cause = "It was logged with evidence=False, or waits for `mlflow-detmetrics sync`"
    elif logged:
        cause = f"Give its whole prefix (--prefix). It has {examples(logged, 10)}"
    else:
        cause = "It has no detection metrics: log some with `log`, `autolog` or `eval`"
    return InputError(f"Run {run.info.run_id} has no evidence under {quote(prefix)}. {cause}.")
