"""Puts a result before a gate: does it pass, and does it deserve the alias?"""

import re
from collections import UserDict
from dataclasses import replace
from numbers import Real
from typing import Any

from ..analysis.comparison.bootstrap import FEWEST_IMAGES
from ..analysis.comparison.differences import compare_results
from ..data.file_names import is_location
from ..errors import quote
from ..hooks import each_call, unloaded_plugins
from ..scoring.result import Result
from .definition import ROUNDING, Check, Gate, Holder


class _WatchedOptions(UserDict[str, Any]):
    """A gate's options, which note the names that rules ask for."""

    def __init__(self, *given: Any) -> None:
        self.asked: set[object] = set()
        super().__init__(*given)

    def __getitem__(self, name: str) -> Any:
        self.asked.add(name)
        return self.data[name]

    def __contains__(self, name: object) -> bool:
        self.asked.add(name)
        return name in self.data


def run_checks(gate: Gate, result: Result, holder: Holder | None) -> list[Check]:
    """The outcome of every rule. Whatever may have kept a rule from its say fails the gate."""
    checks = []
    for name, fault in unloaded_plugins().items():
        reason = f"The plugin {name!r} may have rules, but does not load: {_safe(fault, gate)}."
        checks.append(Check(False, reason))
    options = _WatchedOptions(gate.options)
    arguments = {"gate": replace(gate, options=options), "result": result, "holder": holder}
    for plugin, check in each_call("detmetrics_check", **arguments):
        try:
            if (outcomes := check()) is not None:
                checks += [Check(bool(passed), str(reason)) for passed, reason in outcomes]
        except (Exception, SystemExit) as error:
            reason = f"The rule of the plugin {plugin!r} broke: {_safe(error, gate)}."
            checks.append(Check(False, reason))
    cure = "Install its plugin, or correct its name."
    for name in gate.options:
        if name not in options.asked:
            checks.append(Check(False, f"No rule has read the option {quote(name)}. {cure}"))
    return checks


def _safe(error: BaseException, gate: Gate) -> str:
    """Reasons are stored, so an error that may hold a secret, link or folder is only named."""
    has_secrets = not all(isinstance(value, Real | None) for value in gate.options.values())
    is_private = has_secrets or any(map(is_location, re.split(r"""[\s'"(]""", repr(error))))
    return type(error).__name__ if is_private else repr(error)


def beats_holder(gate: Gate, result: Result, holder: Holder | None) -> Check:
    """Whether `result` should take the alias from `holder`, and a clause that says why."""
    key = gate.rank_by
    if (value := gate.read(result, [key])[key]) is None:
        return Check(False, f"{key} is undefined")
    if holder is None:
        return Check(True, "no version had it")
    if holder.result is None:
        why = f"version {holder.version} cannot be compared, as {holder.obstacle}"
        if gate.replace_incomparable:
            return Check(True, f"{why}, and replace_incomparable is set")
        cure = "To replace it anyway, set replace_incomparable (--replace-incomparable)"
        return Check(False, f"{why}. {cure}")
    held = gate.read(holder.result, [key])[key] or 0.0
    relation, passes = _relation(value - held, gate.tolerance)
    why = f"{key} {value:.4f} {relation} version {holder.version}'s {held:.4f}"
    if passes and gate.significant:
        return _significantly(gate, holder.result, result, why)
    return Check(passes, why)


def _relation(gain: float, tolerance: float | None) -> tuple[str, bool]:
    if gain > 0 or tolerance is None:
        return "beats" if gain > 0 else "does not beat", gain > 0
    if gain >= -tolerance - ROUNDING:
        return f"is within the tolerance {tolerance:g} of", True
    return f"is more than the tolerance {tolerance:g} below", False


def _significantly(gate: Gate, held: Result, result: Result, why: str) -> Check:
    """Whether the 95% interval bears out the claim `why`."""
    if len(result.truth.images) < FEWEST_IMAGES:
        return Check(False, f"no gain is significant on fewer than {FEWEST_IMAGES} images")
    key, comparison = gate.rank_by, compare_results(held, result)
    gain = comparison.summary.get(key) or comparison.per_class[key.removeprefix("AP/")]
    is_clear = gain.low is not None and gain.low > 0
    if is_clear and not gain.significant:
        return Check(False, f"the class of {key} is in fewer than {FEWEST_IMAGES} images")
    interval = f"95% interval {gain.low or 0:+.4f} to {gain.high or 0:+.4f}"
    if gate.tolerance is None:
        return Check(
            is_clear, f"{why} by {'a' if is_clear else 'no'} significant margin ({interval})"
        )
    is_clear = gain.low is not None and gain.low >= -gate.tolerance - ROUNDING
    doubt = "and is unlikely to" if is_clear else "but may"
    return Check(is_clear, f"{why}, {doubt} be more than {gate.tolerance:g} worse ({interval})")
