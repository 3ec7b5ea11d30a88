"""The rows and columns in which a comparison is shown."""

from typing import TYPE_CHECKING

from ...display import Table, cell
from .bootstrap import Difference

if TYPE_CHECKING:
    from .differences import Comparison


def comparison_tables(comparison: "Comparison") -> list[Table]:
    """The classes that moved most, then every summary number."""
    header = ["baseline", "candidate", "difference", "95% interval", "significant"]
    movers = [*comparison.gained, *reversed(comparison.lost)]
    classes = [_difference_row(name, comparison.per_class[name]) for name in movers]
    summary = [_difference_row(*row) for row in comparison.summary.items()]
    title = "Baseline: {}. Candidate: {}.".format(*comparison.names)
    tables = [
        _errors_table(comparison),
        Table("The classes whose AP moved most", ["class", *header], classes),
        Table(f"{title} {comparison.resamples:,} resamples.", ["metric", *header], summary),
    ]
    return [table for table in tables if table.rows]


def _errors_table(comparison: "Comparison") -> Table:
    header = ["error", "baseline count", "candidate count", "baseline cost", "candidate cost"]
    rows = [
        [kind, cell(before.count), cell(after.count), cell(before.gain), cell(after.gain)]
        for kind, (before, after) in comparison.errors.items()
    ]
    return Table("The kinds of error, and the mAP_50 that each costs", header, rows)


def _difference_row(name: str, each: Difference) -> list[str]:
    delta = "-" if each.delta is None else f"{each.delta:+.3f}"
    interval = "-" if each.low is None else f"{each.low:+.3f} to {each.high:+.3f}"
    significant = "yes" if each.significant else ""
    return [name, cell(each.baseline), cell(each.candidate), delta, interval, significant]
