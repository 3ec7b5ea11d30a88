"""`register`: the gate, the model version, the alias, and the record of the decision."""

import json
import os
from dataclasses import asdict, dataclass, replace

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion

from ..analysis.gate import Gate, Holder
from ..api.judging import challenge, run_checks
from ..api.result import Result, Source
from ..errors import InputError, quote
from . import keys
from .address import current_address
from .aliases import Contest
from .artifacts import log_files
from .bidding import bid, holder_of, why_settled
from .loading import evaluations_in, load_from
from .logging import flush
from .models import located
from .runs import live_run
from .store import connected
from .versions import ensure_version, find_version


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What became of a model at a gate.

    Attributes:
        reasons: A sentence for each rule, failed ones first, then on the version and the alias.
        version: The model version, as MLflow gives it. None if nothing was registered.
        step: Of the evaluation that was judged.
    """

    name: str
    step: int
    passed: bool
    reasons: list[str]
    version: str | int | None = None
    alias_moved: bool = False

    def __str__(self) -> str:
        outcome = "passed" if self.passed else "failed, and is not registered"
        return "\n  ".join(
            [f"The model of step {self.step} {outcome} ({self.name}).", *self.reasons]
        )

    def adding(self, reason: str) -> "Decision":
        return replace(self, reasons=[*self.reasons, reason])


def register(
    gate: Gate,
    run_id: str,
    model: str | os.PathLike[str],
    *,
    step: int | str | None = None,
    dry_run: bool = False,
) -> Decision:
    """Register `model` if its evaluation passes `gate`, and store the decision on the run.

    Args:
        model: A file or folder of weights, or an MLflow URI.
        step: Of the evaluation of these very weights, as for `load`. Required if there are several.
        dry_run: Decide, and write nothing.

    Raises:
        InputError: A key of the gate, the step or the model cannot be found.
        TrackingError: MLflow cannot be reached, or refuses.
    """
    if not isinstance(gate, Gate):
        raise InputError(f"register takes a Gate first, not {quote(gate)}.")
    address = current_address(str(run_id))
    flush(address)
    with connected(address.tracking_uri) as client:
        run = live_run(client, str(run_id))
        if step is None:
            _require_one_evaluation(client, run, gate.prefix)
        result = load_from(client, run, gate.prefix, "last" if step is None else step)
        assert result.source is not None
        return register_result(client, gate, result, result.source, model, dry_run=dry_run)


def register_result(
    client: MlflowClient,
    gate: Gate,
    result: Result,
    source: Source,
    model: str | os.PathLike[str],
    *,
    dry_run: bool = False,
) -> Decision:
    gate.check_keys(result.protocol, result.per_class, result.truth.images)
    run = live_run(client, source.run_id)
    with located(client, model) as found:
        holder = holder_of(client, gate, result)
        decision = _judge(gate, result, holder, source.step)
        if decision.passed and dry_run:
            version = find_version(client, gate.name, found, result, source)
            decision = _forecast(client, gate, result, holder, decision, version)
        elif decision.passed:
            version, is_new = ensure_version(client, run, gate.name, found, result, source)
            decision = _promote(client, gate, result, decision, version, is_new=is_new)
    if dry_run:
        return decision.adding("This is a dry run: nothing was written.")
    _record(client, run, gate, source, decision)
    return decision


def _judge(gate: Gate, result: Result, holder: Holder | None, step: int) -> Decision:
    checks = sorted(run_checks(gate, result, holder), key=lambda check: check.passed)
    passed, reasons = all(check.passed for check in checks), [check.reason for check in checks]
    return Decision(name=gate.name, step=step, passed=passed, reasons=reasons)


def _forecast(
    client: MlflowClient,
    gate: Gate,
    result: Result,
    holder: Holder | None,
    decision: Decision,
    version: ModelVersion | None,
) -> Decision:
    """What `_promote` would do with a model that has passed, and may have a `version` already."""
    if version is not None:
        decision = decision.adding(f"It is registered already, as version {version.version}.")
    if not gate.alias:
        return decision
    contest = Contest(client, gate.name, gate.alias)
    settled = version and why_settled(contest, holder, int(version.version))
    wins, why = (False, settled) if settled else challenge(gate, result, holder)
    return decision.adding(f"The alias {gate.alias} would {'move' if wins else 'stay'}: {why}.")


def _promote(
    client: MlflowClient,
    gate: Gate,
    result: Result,
    decision: Decision,
    version: ModelVersion,
    *,
    is_new: bool,
) -> Decision:
    outcome = "Registered as" if is_new else "It is registered already, as"
    decision = replace(decision, version=version.version)
    decision = decision.adding(f"{outcome} version {version.version}.")
    if not gate.alias:
        return decision
    moved, why = bid(client, gate, gate.alias, result, int(version.version))
    verb = "moves to it" if moved else "stays"
    return replace(decision, alias_moved=moved).adding(f"The alias {gate.alias} {verb}: {why}.")


def _require_one_evaluation(client: MlflowClient, run: Run, prefix: str) -> None:
    if (count := len(evaluations_in(client, run, prefix))) > 1:
        raise InputError(
            f"Run {run.info.run_id} has {count:,} evaluations. Say which one is of these "
            "weights, with step (--step): a number, 'best', 'last' or 'checkpoint'."
        )


def _record(client: MlflowClient, run: Run, gate: Gate, source: Source, decision: Decision) -> None:
    rules = vars(gate) | {"options": list(gate.options)}  # Their values may be credentials.
    record = json.dumps({**asdict(decision), "gate": rules}, indent=2, default=str)
    tag = keys.tag_key(source.prefix, f"gate.{keys.key_part(gate.name)}")
    tags = {tag: "passed" if decision.passed else "failed"}
    tags[f"{tag}.reasons"] = " ".join(decision.reasons)[:5000]
    files = {f"{keys.folder(source.prefix)}/gate/{keys.json_name(gate.name)}": record.encode()}
    log_files(client, run, files, {}, tags)
