"""Puts a result before a gate: does it pass, and does it deserve the alias?"""

from ..analysis.bootstrap import FEWEST_IMAGES
from ..analysis.gate import Check, Gate, Holder
from ..hooks import implementations
from .comparison import compare_results
from .result import Result


def run_checks(gate: Gate, result: Result, holder: Holder | None) -> list[Check]:
    """The outcome of every rule. A rule that breaks fails the gate."""
    checks = []
    for plugin, check in implementations(
        "detmetrics_check", gate=gate, result=result, holder=holder
    ):
        try:
            checks += [Check(bool(passed), str(reason)) for passed, reason in check() or ()]
        except Exception as error:
            checks.append(Check(False, f"The rule of the plugin {plugin!r} broke: {error!r}."))
    return checks


def challenge(gate: Gate, result: Result, holder: Holder | None) -> Check:
    """Whether `result` should take the alias from `holder`, and a clause that says why."""
    key = gate.rank_by
    if (value := gate.read(result, [key])[key]) is None:
        return Check(False, f"{key} is undefined")
    if holder is None:
        return Check(True, "no version had it")
    if not isinstance(holder.result, Result):
        why = f"version {holder.version} cannot be compared, as {holder.obstacle}"
        if gate.replace_incomparable:
            return Check(True, f"{why}, and replace_incomparable is set")
        return Check(
            False, f"{why}. To replace it anyway, set replace_incomparable (--replace-incomparable)"
        )
    held = gate.read(holder.result, [key])[key] or 0.0
    theirs = f"version {holder.version}'s {held:.4f}"
    if value <= held:
        return Check(False, f"{key} {value:.4f} does not beat {theirs}")
    if not gate.significant:
        return Check(True, f"{key} {value:.4f} beats {theirs}")
    if len(result.truth.images) < FEWEST_IMAGES:
        return Check(False, f"no gain is significant on fewer than {FEWEST_IMAGES} images")
    comparison = compare_results(holder.result, result)
    gain = comparison.summary.get(key) or comparison.per_class[key.removeprefix("AP/")]
    is_above_zero = gain.low is not None and gain.low > 0
    if is_above_zero and not gain.significant:
        return Check(False, f"the class of {key} is in fewer than {FEWEST_IMAGES} images")
    margin = f"{'a' if is_above_zero else 'no'} significant margin"
    interval = f"95% interval {gain.low or 0:+.4f} to {gain.high or 0:+.4f}"
    return Check(is_above_zero, f"{key} {value:.4f} beats {theirs} by {margin} ({interval})")
