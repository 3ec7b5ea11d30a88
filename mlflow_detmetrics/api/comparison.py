"""Compares two results."""

from typing import Any

from ..analysis.bootstrap import paired_bootstrap
from ..analysis.comparison import CAVEAT, Differences, why_incomparable
from ..errors import InputError, quote
from ..report.tables import comparison_tables
from ..report.text import as_html, as_text, printable, progress_bar
from .result import Result

_MOST_RESAMPLES = 1_000_000


class Comparison(Differences):
    """Differences that show themselves: as tables in a terminal, as HTML in a notebook."""

    def __repr__(self) -> str:
        return f"<Comparison: {printable(self.verdict)}>"

    def __str__(self) -> str:
        return comparison_text(self)

    def _repr_html_(self) -> str:
        return as_html(comparison_tables(self), [self.verdict, CAVEAT])

    def to_dict(self) -> dict[str, Any]:
        """The numbers and the verdict, as plain JSON values."""
        tables = {"summary": self.summary, "per_class": self.per_class}
        numbers = {k: {n: each._asdict() for n, each in rows.items()} for k, rows in tables.items()}
        numbers["errors"] = {
            kind: {
                side: {"count": each.count, "gain": each.gain}
                for side, each in zip(("baseline", "candidate"), pair, strict=True)
            }
            for kind, pair in self.errors.items()
        }
        return {**numbers, "gained": self.gained, "lost": self.lost, "verdict": self.verdict}


def compare_results(
    baseline: Result, candidate: Result, *, resamples: int = 1000, seed: int = 0
) -> Comparison:
    if not (isinstance(resamples, int) and 1 <= resamples <= _MOST_RESAMPLES):
        raise InputError(f"resamples is {quote(resamples)}. Give 1 to {_MOST_RESAMPLES:,}.")
    if not (isinstance(seed, int) and seed >= 0):
        raise InputError(f"seed is {quote(seed)}. Give a whole number from 0.")
    names = (
        _name(baseline, candidate) or "the baseline",
        _name(candidate, baseline) or "the candidate",
    )
    if reason := why_incomparable(baseline, candidate):
        raise InputError(f"Cannot compare {names[0]} and {names[1]}, because {reason}.")
    with progress_bar("Resampling", resamples) as advance:
        summary, per_class = paired_bootstrap(
            baseline, candidate, resamples=resamples, seed=seed, advance=advance
        )
    return Comparison(
        baseline=baseline,
        candidate=candidate,
        names=names,
        resamples=resamples,
        summary=summary,
        per_class=per_class,
    )


def _name(result: Result, other: Result) -> str | None:
    """A loaded result's run and step. Runs that share their name get the start of their ids."""
    if (source := result.source) is None:
        return None
    is_ambiguous = other.source is not None and other.source.run_name == source.run_name
    run = f"{source.run_name} ({source.run_id[:8]})" if is_ambiguous else source.run_name
    return f"{run} at step {source.step}"


def comparison_text(comparison: Differences, encoding: str | None = None) -> str:
    return as_text(comparison_tables(comparison), [comparison.verdict, CAVEAT], encoding)
