"""Two results side by side, and what their differences come to."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...arguments import check_number
from ...display import as_html, as_text, printable
from ...display.frames import frame_by_key
from ...errors import InputError, counted
from ...scoring.result import Result
from ..error_breakdown import ErrorKind, error_breakdown
from .bootstrap import FEWEST_IMAGES, Difference, paired_bootstrap
from .same_truth import why_incomparable
from .tables import comparison_tables

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_RESAMPLES = 1_000_000
_CAVEAT = "The interval covers the choice of test images, not the randomness of training."
_MOVERS = 5


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison:
    """How a candidate differs from a baseline. It prints as tables, in a terminal or a notebook.

    Attributes:
        names: What to call the baseline and the candidate.
        summary: For each summary key: `baseline`, `candidate`, their `delta`, the `low` and `high`
            ends of its 95% interval, and whether it is `significant`.
        per_class: The same for the AP of each class that has objects.
    """

    baseline: Result
    candidate: Result
    names: tuple[str, str]
    resamples: int
    summary: dict[str, Difference]
    per_class: dict[str, Difference]

    def __repr__(self) -> str:
        return f"<Comparison: {printable(self.verdict)}>"

    def __str__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return as_html(comparison_tables(self), [self.verdict, _CAVEAT])

    @cached_property
    def errors(self) -> dict[str, tuple[ErrorKind, ErrorKind]]:
        """Each kind of error, in the baseline and in the candidate."""
        before, after = error_breakdown(self.baseline), error_breakdown(self.candidate)
        return {kind: (before[kind], after[kind]) for kind in before}

    @property
    def gained(self) -> list[str]:
        """The few classes whose AP rose most, the most first."""
        return self._movers(1)

    @property
    def lost(self) -> list[str]:
        """The few classes whose AP fell most, the most first."""
        return self._movers(-1)

    @property
    def verdict(self) -> str:
        """One plain sentence on mAP."""
        (baseline, candidate), mean_ap = self.names, self.summary["mAP"]
        if mean_ap.delta is None or mean_ap.low is None:
            return "There is no verdict, because mAP is undefined without objects."
        numbers = f"mAP {mean_ap.candidate:.3f} against {mean_ap.baseline:.3f}"
        if mean_ap.delta == mean_ap.low == mean_ap.high == 0:
            return f"There is no difference between {candidate} and {baseline}: {numbers}."
        numbers += (
            f" ({mean_ap.delta:+.3f}, 95% interval {mean_ap.low:+.3f} to {mean_ap.high:+.3f})"
        )
        if (images := len(self.baseline.truth.images)) < FEWEST_IMAGES:
            return f"With {counted(images, 'image')}, nothing can be told from {numbers}."
        if not mean_ap.significant:
            return f"The difference between {candidate} and {baseline} may be chance: {numbers}."
        ranking = "better" if mean_ap.low > 0 else "worse"
        return f"On this data, {candidate} is significantly {ranking} than {baseline}: {numbers}."

    def to_text(self, encoding: str | None = None) -> str:
        """The tables and the verdict, for `encoding` or else for standard output."""
        return as_text(comparison_tables(self), [self.verdict, _CAVEAT], encoding)

    @property
    def by_key(self) -> dict[str, Difference]:
        """The summary, then each class as `AP/name`."""
        return self.summary | {f"AP/{name}": each for name, each in self.per_class.items()}

    def to_frame(self) -> "DataFrame":
        """A pandas frame with a row for each summary number, and for each class's AP."""
        return frame_by_key("metric", {key: each._asdict() for key, each in self.by_key.items()})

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

    def _movers(self, direction: int) -> list[str]:
        moves = {name: direction * (each.delta or 0) for name, each in self.per_class.items()}
        return sorted((n for n in moves if moves[n] > 0), key=lambda n: -moves[n])[:_MOVERS]


def compare_results(
    baseline: Result, candidate: Result, *, resamples: int = 1000, seed: int = 0
) -> Comparison:
    from ...display.terminal import progress_bar

    check_number("resamples", resamples, 1, _MOST_RESAMPLES)
    check_number("seed", seed, 0)
    names = comparable_names(baseline, candidate)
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


def comparable_names(baseline: Result, candidate: Result) -> tuple[str, str]:
    """What to call the two. Raises `InputError` unless they share their truth and settings."""
    names = (
        _name(baseline, candidate) or "the baseline",
        _name(candidate, baseline) or "the candidate",
    )
    if reason := why_incomparable(baseline, candidate):
        raise InputError(f"Cannot compare {names[0]} and {names[1]}, because {reason}.")
    return names


def _name(result: Result, other: Result) -> str | None:
    """A loaded result's run and step. Runs that share their name get the start of their ids."""
    if (source := result.source) is None:
        return None
    is_ambiguous = other.source is not None and other.source.run_name == source.run_name
    run = f"{source.run_name} ({source.run_id[:8]})" if is_ambiguous else source.run_name
    return f"{run} at step {source.step}"
