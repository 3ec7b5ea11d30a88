"""`load`: a logged result again, from its evidence."""

import numbers
import re

from mlflow import MlflowClient
from mlflow.entities import Run

from ..arguments import checks_arguments
from ..errors import InputError, examples, quote
from ..scoring.result import Result
from .client.address import current_address
from .client.runs import live_run
from .client.store import connected
from .delivery.neighbours import waiting_numbers
from .delivery.sender import Sender
from .evidence.in_run import read_evidence
from .history import ROLES, History
from .open_runs import open_runs
from .prefixes import Prefixes
from .records import Record

_CHECKPOINT_AT = re.compile(r"checkpoint@(\d+)")  # With the evaluation's timestamp.


@checks_arguments
def load(run_id: str, *, prefix: str = "val", step: int | str = "last") -> Result:
    """Return a `Result` that was logged to the run `run_id`. It needs no model and no data set.

    To score it by other rules, pass its `truth` and `predictions` to `evaluate`.

    Args:
        prefix: The evaluation's whole prefix, such as `val` or `val/segm`.
        step: `"last"`, `"best"`, `"checkpoint"`, or the number of one of those steps.

    Raises:
        InputError: The run has no such evidence, or it is damaged, or of a newer format.
        TrackingError: MLflow cannot be reached, or refuses.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> run_id = dm.log(dm.evaluate(*dm.simulate()), step=3)
        >>> dm.load(run_id, step="best").source.step
        3
    """
    address = current_address(run_id)
    open_runs.flush(address.run_id)
    with connected(address) as client:
        return load_from(client, *read_history(client, run_id, prefix), step)


def read_history(client: MlflowClient, run_id: str, prefix: str) -> tuple[Run, History]:
    """It includes what waits in this machine's spool, so that nothing older passes for that."""
    waiting = waiting_numbers(run_id)
    run = live_run(client, run_id)
    return run, Sender(client, run, waiting).history(prefix)


def load_from(client: MlflowClient, run: Run, history: History, step: int | str) -> Result:
    pinned = _CHECKPOINT_AT.fullmatch(str(step))
    if not (pinned or step in ROLES or isinstance(step, numbers.Integral)):
        raise InputError(f"step is {quote(step)}. Give a number, or one of {examples(ROLES)}.")
    if not (held := history.kept(run)) or Prefixes(run).is_shadowed(history.prefix):
        raise _no_evidence(run, history)
    step = "checkpoint" if pinned else step
    meant = _meant(run, history, step)
    if pinned and meant and meant.timestamp != int(pinned[1]):
        raise InputError(
            f"The checkpoint that run {run.info.run_id} keeps, of step {meant.step}, is not the "
            "one that you name. Run `mlflow-detmetrics sync`, or evaluate these weights again."
        )
    for role in sorted(held, key=lambda role: role != step):
        is_meant = held[role].is_same if step == "checkpoint" else held[role].has_score_of
        if meant and is_meant(meant) and meant.fingerprint in ("", held[role].fingerprint):
            return read_evidence(client, run, history.prefix, role, held[role])
    kept = ", ".join(f"{record.step} ({role})" for role, record in held.items())
    wanted = f"step {meant.step} (mAP {meant.mean_ap or 0:.4f})" if meant else f"step {step}"
    cure = "To keep another, log it with checkpoint=True."
    if meant and step in ROLES:
        cure = "Unless it had evidence=False, run `mlflow-detmetrics sync` where its job ran."
    raise InputError(
        f"Run {run.info.run_id} has no evidence of {wanted}. It keeps the steps {kept}. {cure}"
    )


def distinct_evaluations(run: Run, history: History) -> list[Record]:
    """One for each step and mAP, including any of which only the evidence is left."""
    everything = [*history.kept(run).values(), *history.evaluations]
    return list({(each.step, f"{each.mean_ap or 0:.9f}"): each for each in everything}.values())


def _meant(run: Run, history: History, step: int | str) -> Record | None:
    """The evaluation that `step` stands for, which the kept evidence can lag behind."""
    if step == "checkpoint" and history.checkpoint and not history.checkpoint.fingerprint:
        raise InputError(
            f"The checkpoint of run {run.info.run_id} was saved without an evaluation of its "
            "weights. Evaluate it, and log that with checkpoint=True."
        )
    if step in ROLES:
        return getattr(history, str(step))
    found = [each for each in distinct_evaluations(run, history) if each.step == step]
    if len(found) > 1:
        raise InputError(
            f"Run {run.info.run_id} has {len(found)} different evaluations at step {step}. "
            f"Name the one that you mean by one of {examples(ROLES)}, or log it at a new step."
        )
    return found[0] if found else None


def _no_evidence(run: Run, history: History) -> InputError:
    if history.last and not Prefixes(run).is_shadowed(history.prefix):
        cause = "It was logged with evidence=False, or waits for `mlflow-detmetrics sync`"
    elif logged := sorted(Prefixes(run).taken):
        cause = f"Give its whole prefix (--prefix). It has {examples(logged, 10)}"
    else:
        cause = "It has no detection metrics: log some with `log`, `autolog` or `eval`"
    prefix = quote(history.prefix)
    return InputError(f"Run {run.info.run_id} has no evidence under {prefix}. {cause}.")
