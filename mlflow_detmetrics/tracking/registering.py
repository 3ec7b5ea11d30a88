"""`register`: the gate, the model version, the alias, and the record of the decision."""

import json
import os
from dataclasses import asdict, dataclass, replace

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion

from ..analysis.comparison import why_incomparable
from ..analysis.gate import Gate, Holder
from ..api.judging import challenge, run_checks
from ..api.result import Result, Source
from ..engine.settings import options_of
from ..errors import InputError, quote
from . import keys
from .address import current_address
from .aliases import Contest
from .delivery import live_run, log_files
from .loading import evaluations_in, load_from
from .logging import flush
from .store import connected
from .versions import ensure_version, find_version, located, result_of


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
        holder = None
        if gate.alias:
            holder = _holder(client, Contest(client, gate.name, gate.alias), result)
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
    why_settled = version and _settled(contest, holder, int(version.version))
    wins, why = (False, why_settled) if why_settled else challenge(gate, result, holder)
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
    moved, why = _contest_alias(client, gate, gate.alias, result, int(version.version))
    verb = "moves to it" if moved else "stays"
    return replace(decision, alias_moved=moved).adding(f"The alias {gate.alias} {verb}: {why}.")


def _contest_alias(
    client: MlflowClient, gate: Gate, alias: str, result: Result, version: int
) -> tuple[bool, str]:
    """Whether the alias has moved to `version`, and why. Its holder may be new since the upload."""
    contest = Contest(client, gate.name, alias)
    holder = _holder(client, contest, result)
    if why_settled := _settled(contest, holder, version):
        return False, why_settled
    wins, why = challenge(gate, result, holder)
    if not wins:
        if holder is None or holder.result is not None:
            contest.concede(version)
        return False, why
    value = gate.read(result, [gate.rank_by])[gate.rank_by] or 0.0
    basis = (
        result.truth.fingerprint,
        options_of(result.protocol),
        gate.rank_by,
        gate.score_threshold,
    )
    winner = contest.enter(version, value, keys.digest(repr(basis), 16))
    return (
        winner == version,
        why if winner == version else f"version {winner}, registered at the same time, is better",
    )


def _settled(contest: Contest, holder: Holder | None, version: int) -> str | None:
    """Why a version that was registered before does not bid again, if it does not."""
    if holder is not None and int(holder.version) == version:
        return "this version has it already"
    if contest.has_decided(version):
        return "a version bids for it only once, so that a rollback stands"
    return None


def _holder(client: MlflowClient, contest: Contest, result: Result) -> Holder | None:
    if (version := contest.holder()) is None:
        return None
    try:
        theirs = result_of(client, version)
    except InputError as error:
        return Holder(str(version.version), None, str(error).rstrip("."))
    obstacle = why_incomparable(theirs, result)
    return Holder(str(version.version), None if obstacle else theirs, obstacle)


def _require_one_evaluation(client: MlflowClient, run: Run, prefix: str) -> None:
    if (count := len(evaluations_in(client, run, prefix))) > 1:
        raise InputError(
            f"Run {run.info.run_id} has {count:,} evaluations. Say which one is of these "
            "weights, with step (--step): a number, 'best', 'last' or 'checkpoint'."
        )


def _record(client: MlflowClient, run: Run, gate: Gate, source: Source, decision: Decision) -> None:
    name = keys.key_part(gate.name)
    rules = vars(gate) | {"options": list(gate.options)}  # Their values may be credentials.
    record = json.dumps({**asdict(decision), "gate": rules}, indent=2, default=str)
    tag = keys.tag_key(source.prefix, f"gate.{name}")
    tags = {tag: "passed" if decision.passed else "failed"}
    tags[f"{tag}.reasons"] = " ".join(decision.reasons)[:5000]
    files = {f"{keys.folder(source.prefix)}/gate/{name}.json": record.encode()}
    log_files(client, run, files, {}, tags)
