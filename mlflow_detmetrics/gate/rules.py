"""The built-in rules of the gate, each a plugin on `detmetrics_check`."""

from collections.abc import Iterator

from ..errors import counted, quote
from ..hooks import hookimpl
from ..scoring.result import Result
from .definition import LATENCY, ROUNDING, Check, Gate, Holder

rule = hookimpl(specname="detmetrics_check", trylast=True)


@rule
def at_least(gate: Gate, result: Result) -> Iterator[Check]:
    for key, value in gate.read(result, gate.at_least).items():
        least = gate.at_least[key]
        if value is None:
            yield Check(False, f"{key} is undefined, and must be at least {least:g}.")
        elif value >= least - ROUNDING:
            yield Check(True, f"{key} is {_beside(value, least)}, at least the required {least:g}.")
        else:
            yield Check(False, f"{key} is {_beside(value, least)}, below the required {least:g}.")


@rule
def at_most(gate: Gate, result: Result) -> Iterator[Check]:
    for key, value in gate.read(result, gate.at_most).items():
        most = gate.at_most[key]
        if value is None:
            cure = " Measure it on these weights, with evaluate_model (--truth)." * (key == LATENCY)
            yield Check(False, f"{key} is undefined, and must be at most {most:g}.{cure}")
        elif value <= most + ROUNDING:
            yield Check(True, f"{key} is {_beside(value, most)}, at most the allowed {most:g}.")
        else:
            yield Check(False, f"{key} is {_beside(value, most)}, above the allowed {most:g}.")


@rule
def min_images(gate: Gate, result: Result) -> Iterator[Check]:
    if gate.min_images is not None:
        passed = (images := len(result.truth.images)) >= gate.min_images
        outcome = f"{'at least' if passed else 'below'} the required {gate.min_images:,}"
        yield Check(passed, f"The evaluation has {counted(images, 'image')}, {outcome}.")


@rule
def fingerprint(gate: Gate, result: Result) -> Iterator[Check]:
    if gate.fingerprint is not None:
        found = result.truth.fingerprint
        outcome = "as required" if found == gate.fingerprint else f"not {gate.fingerprint}"
        yield Check(found == gate.fingerprint, f"The truth's fingerprint is {found}, {outcome}.")


@rule
def max_class_drop(gate: Gate, result: Result, holder: Holder | None) -> Iterator[Check]:
    if (margin := gate.max_class_drop) is None:
        return
    if holder is None:
        yield Check(True, f"No class can fall, because no version has the alias {gate.alias} yet.")
    elif holder.result is None:
        unknown = f"Whether a class falls from version {holder.version} cannot be told"
        cure = "" if gate.replace_incomparable else " To pass anyway, set replace_incomparable."
        yield Check(gate.replace_incomparable, f"{unknown}, because {holder.obstacle}.{cure}")
    else:
        before = {n: row["AP"] for n, row in holder.result.per_class.items() if row["objects"]}
        drops = {name: ap - result.per_class[name]["AP"] for name, ap in before.items()}
        fallen = [name for name, drop in drops.items() if drop > margin + ROUNDING]
        fallen.sort(key=lambda name: -drops[name])
        since = f"from version {holder.version} by more than {margin:g}"
        listed = ", ".join(f"{quote(name)} by {drops[name]:.4f}" for name in fallen[:10])
        more = f", and {len(fallen) - 10:,} more" if len(fallen) > 10 else ""
        reason = f"AP falls {since}: {listed}{more}." if fallen else f"No class's AP falls {since}."
        yield Check(not fallen, reason)


def _beside(value: float, limit: float) -> str:
    """`value` with enough digits to tell it from `limit`."""
    return f"{value:.4f}" if abs(value - limit) >= 1e-4 else f"{value:.12g}"
