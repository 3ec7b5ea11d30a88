"""`load`: a logged result again, from its evidence."""

import numbers
import re

from mlflow import MlflowClient
from mlflow.entities import Run

from ..api.result import Result
from ..errors import InputError, examples, quote
from .address import current_address
from .delivery.neighbours import waiting_numbers
from .delivery.sender import Sender
from .open_runs import open_runs
from .prefixes import Prefixes
from .runs import live_run
from .slots import read_slot
from .standing import Standing
from .store import connected
from .timeline import SLOTS, Timeline

_CHECKPOINT_AT = re.compile(r"checkpoint@(\d+)")  # With the evaluation's timestamp.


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
    open_runs.flush(address.run_id)
    with connected(address) as client:
        return load_from(client, *read_timeline(client, str(run_id), str(prefix)), step)


def read_timeline(client: MlflowClient, run_id: str, prefix: str) -> tuple[Run, Timeline]:
    """It includes what waits in this machine's spool, so that nothing older passes for that."""
    waiting = waiting_numbers(run_id)
    run = live_run(client, run_id)
    return run, Sender(client, run, waiting).timeline(prefix)


def load_from(client: MlflowClient, run: Run, timeline: Timeline, step: int | str) -> Result:
    pinned = _CHECKPOINT_AT.fullmatch(str(step))
    if not (pinned or step in SLOTS or isinstance(step, numbers.Integral)):
        raise InputError(f"step is {quote(step)}. Give a number, or one of {examples(SLOTS)}.")
    if not (held := timeline.slots(run)) or Prefixes(run).is_shadowed(timeline.prefix):
        raise _no_evidence(run, timeline)
    step = "checkpoint" if pinned else step
    meant = _meant(run, timeline, step)
    if pinned and meant and meant.timestamp != int(pinned[1]):
        raise InputError(
            f"The checkpoint that run {run.info.run_id} keeps, of step {meant.step}, is not the "
            "one that you name. Run `mlflow-detmetrics sync`, or evaluate these weights again."
        )
    for slot in sorted(held, key=lambda slot: slot != step):
        is_meant = held[slot].is_same if step == "checkpoint" else held[slot].has_score_of
        if meant and is_meant(meant) and meant.fingerprint in ("", held[slot].fingerprint):
            return read_slot(client, run, timeline.prefix, slot, held[slot])
    kept = ", ".join(f"{standing.step} ({slot})" for slot, standing in held.items())
    wanted = (
        f"step {step}" if meant is None else f"step {meant.step} (mAP {meant.mean_ap or 0:.4f})"
    )
    cure = "To keep another, log it with checkpoint=True."
    if meant and step in SLOTS:
        cure = "Unless it had evidence=False, run `mlflow-detmetrics sync` where its job ran."
    raise InputError(
        f"Run {run.info.run_id} has no evidence of {wanted}. It keeps the steps {kept}. {cure}"
    )


def distinct_evaluations(run: Run, timeline: Timeline) -> list[Standing]:
    """One for each step and mAP, including any that only a slot holds."""
    everything = [*timeline.slots(run).values(), *timeline.evaluations]
    return list({(each.step, f"{each.mean_ap or 0:.9f}"): each for each in everything}.values())


def _meant(run: Run, timeline: Timeline, step: int | str) -> Standing | None:
    """The evaluation that `step` stands for, which a slot can lag behind."""
    if step == "checkpoint" and timeline.checkpoint and not timeline.checkpoint.fingerprint:
        raise InputError(
            f"The checkpoint of run {run.info.run_id} was saved without an evaluation of its "
            "weights. Evaluate it, and log that with checkpoint=True."
        )
    if step in SLOTS:
        return getattr(timeline, str(step))
    found = [each for each in distinct_evaluations(run, timeline) if each.step == step]
    if len(found) > 1:
        raise InputError(
            f"Run {run.info.run_id} has {len(found)} different evaluations at step {step}. "
            f"Name the one that you mean by one of {examples(SLOTS)}, or log it at a new step."
        )
    return found[0] if found else None


def _no_evidence(run: Run, timeline: Timeline) -> InputError:
    if timeline.last and not Prefixes(run).is_shadowed(timeline.prefix):
        cause = "It was logged with evidence=False, or waits for `mlflow-detmetrics sync`"
    elif logged := sorted(Prefixes(run).taken):
        cause = f"Give its whole prefix (--prefix). It has {examples(logged, 10)}"
    else:
        cause = "It has no detection metrics: log some with `log`, `autolog` or `eval`"
    prefix = quote(timeline.prefix)
    return InputError(f"Run {run.info.run_id} has no evidence under {prefix}. {cause}.")
