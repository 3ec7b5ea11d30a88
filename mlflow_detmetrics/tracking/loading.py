"""`load`: a logged result again, from its evidence."""

import numbers

from mlflow import MlflowClient
from mlflow.entities import Run

from ..api.evidence import Evidence, unpack_evidence
from ..api.result import Result, Source
from ..errors import InputError, examples, quote
from . import keys
from .address import current_address
from .delivery import live_run
from .logging import flush
from .slots import SLOTS
from .standing import Standing
from .store import connected, read_artifact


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
        return load_from(client, live_run(client, str(run_id)), prefix, step)


def load_from(client: MlflowClient, run: Run, prefix: str, step: int | str) -> Result:
    slot, standing = _choose_slot(run, prefix, step)
    origin = f"The evidence of run {run.info.run_id} ({prefix}, step {standing.step})"
    folder = f"{run.info.artifact_uri}/{keys.evidence_folder(prefix)}"
    names = keys.key_part(standing.truth_file), f"{slot}.npz"
    files = (read_artifact(client, f"{folder}/{name}", f"{origin} is missing") for name in names)
    result, stored_step = unpack_evidence(Evidence(*files), origin)
    if stored_step != standing.step:
        raise InputError(
            f"{origin} has just been replaced by that of step {stored_step}. Try again."
        )
    result.source = Source(run.info.run_id, run.info.run_name, prefix, stored_step)
    return result


def _choose_slot(run: Run, prefix: str, step: int | str) -> tuple[str, Standing]:
    tags = run.data.tags
    found = {slot: Standing.read(tags, keys.evidence_tag(prefix, slot)) for slot in SLOTS}
    held = {slot: standing for slot, standing in found.items() if standing is not None}
    if not held:
        logged = [
            key.removesuffix("/best/mAP") for key in run.data.metrics if key.endswith("/best/mAP")
        ]
        if prefix in logged:
            cause = "It was logged with evidence=False, or waits for `mlflow-detmetrics sync`"
        else:
            cause = f"Other settings give other prefixes. It has {examples(logged, 10) or 'none'}"
        raise InputError(f"Run {run.info.run_id} has no evidence under {quote(prefix)}. {cause}.")
    if step not in SLOTS and not isinstance(step, numbers.Integral):
        raise InputError(f"step is {quote(step)}. Give a number, or one of {examples(SLOTS)}.")

    # The scalars say which step is meant, because a slot can lag behind them after a crash.
    best = Standing.read(tags, keys.tag_key(prefix, "best"))
    meant = {
        "last": tags.get(keys.tag_key(prefix, "last_step")),
        "best": best.step if best else None,
    }
    number = meant.get(step) if isinstance(step, str) else step
    for slot in [step] if isinstance(step, str) else ["checkpoint", "last", "best"]:
        if slot in held and (number is None or held[slot].step == int(number)):
            return slot, held[slot]
    kept = ", ".join(f"{standing.step} ({slot})" for slot, standing in held.items())
    raise InputError(
        f"Run {run.info.run_id} has no evidence of step {step if number is None else number}. "
        f"It keeps the steps {kept}. To keep another, log it with checkpoint=True."
    )
