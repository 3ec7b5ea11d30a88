"""Whether a version that has passed its gate takes the alias, and why."""

from mlflow import MlflowClient

from ..analysis.alignment import in_order_of
from ..analysis.comparison import why_incomparable
from ..analysis.gate import Gate, Holder
from ..api.judging import challenge
from ..api.result import Result
from ..engine.settings import options_of
from ..errors import InputError
from .aliases import Contest, aliased_version
from .keys import digest
from .versions import result_of


def holder_of(client: MlflowClient, gate: Gate, result: Result) -> Holder | None:
    """The version that has the gate's alias, with its result if that compares with `result`."""
    if not gate.alias or (version := aliased_version(client, gate.name, gate.alias)) is None:
        return None
    try:
        theirs = result_of(client, version)
    except InputError as error:
        return Holder(str(version.version), None, str(error).rstrip("."))
    if obstacle := why_incomparable(theirs, result):
        return Holder(str(version.version), None, obstacle)
    return Holder(str(version.version), in_order_of(result, theirs))


def bid(
    client: MlflowClient, gate: Gate, alias: str, result: Result, version: int
) -> tuple[bool, str]:
    """Whether the alias has moved to `version`, and why. Its holder may be new since the upload."""
    contest = Contest(client, gate.name, alias)
    holder = holder_of(client, gate, result)
    if why := why_settled(contest, holder, version):
        return False, why
    wins, why = challenge(gate, result, holder)
    if not wins:
        if holder is None or holder.result is not None:
            contest.concede(version)
        return False, why
    value = gate.read(result, [gate.rank_by])[gate.rank_by] or 0.0
    winner = contest.enter(version, value, _basis(gate, result))
    if winner != version:
        return False, f"version {winner}, registered at the same time, is better"
    return True, why


def why_settled(contest: Contest, holder: Holder | None, version: int) -> str | None:
    """Why a version that was registered before does not bid again, if it does not."""
    if holder is not None and int(holder.version) == version:
        return "this version has it already"
    if contest.has_decided(version):
        return "a version bids for it only once, so that a rollback stands"
    return None


def _basis(gate: Gate, result: Result) -> str:
    measured = result.truth.fingerprint, options_of(result.protocol)
    return digest(repr((*measured, gate.rank_by, gate.score_threshold)), 16)
