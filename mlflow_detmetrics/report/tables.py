"""Chooses the rows and columns that a person is shown."""

from collections.abc import Sequence
from typing import NamedTuple

from ..analysis.bootstrap import Difference
from ..analysis.comparison import Differences
from ..engine.evaluation import Evaluation
from ..engine.protocol import Protocol, Statistic
from ..errors import counted

_MOST_CLASSES = 100
_CLASSES_AT_EACH_END = 15


class Table(NamedTuple):
    """Cells of plain text. The first column names the row."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def cell(value: float | int | None) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"


def result_tables(result: Evaluation) -> list[Table]:
    """The classes, then the summary, which so stays in view in a terminal."""
    return [_class_table(result), summary_table(result)]


def comparison_tables(comparison: Differences) -> list[Table]:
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


def _errors_table(comparison: Differences) -> Table:
    header = ["error", "baseline count", "candidate count", "baseline cost", "candidate cost"]
    rows = [
        [kind, cell(before.count), cell(after.count), cell(before.gain), cell(after.gain)]
        for kind, (before, after) in comparison.errors.items()
    ]
    return Table("The kinds of error, and the mAP_50 that each costs", header, rows)


def _difference_row(name: str, each: Difference) -> list[str]:
    delta = "-" if each.delta is None else f"{each.delta:+.3f}"
    interval = "-" if each.low is None else f"{each.low:+.3f} to {each.high:+.3f}"
    return [
        name,
        cell(each.baseline),
        cell(each.candidate),
        delta,
        interval,
        "yes" * each.significant,
    ]


def summary_table(result: Evaluation) -> Table:
    protocol = result.protocol
    title = (
        f"{protocol.name} {protocol.iou_type}: {counted(len(result.truth.images), 'image')}, "
        f"{counted(len(result.truth), 'object')}, {counted(len(result.predictions), 'detection')}"
    )
    rows = [
        [each.key, cell(result.summary[each.key]), *_conditions(each, protocol)]
        for each in protocol.statistics
    ]
    return Table(title, ["metric", "value", protocol.overlap_name, "size", "max detections"], rows)


def _conditions(statistic: Statistic, protocol: Protocol) -> list[str]:
    thresholds = protocol.iou_thresholds if statistic.iou is None else [statistic.iou]
    span = ":".join(f"{value:.2f}" for value in sorted({thresholds[0], thresholds[-1]}))
    cap = statistic.cap or max(protocol.max_detections, default=None)
    return [span, protocol.bands[statistic.band].name, cell(cap)]


def _class_table(result: Evaluation) -> Table:
    scored = {name: row for name, row in result.per_class.items() if row["AP"] is not None}
    names = sorted(scored, key=lambda name: -scored[name]["AP"])
    rows = [[name, *map(cell, scored[name].values())] for name in names]
    header = ["class", *next(iter(scored.values()), ())]
    if len(rows) > _MOST_CLASSES:
        between = [f"({len(rows) - 2 * _CLASSES_AT_EACH_END:,} more)", *[""] * (len(header) - 1)]
        rows[_CLASSES_AT_EACH_END:-_CLASSES_AT_EACH_END] = [between]
    return Table(f"{counted(len(scored), 'class')} with objects", header, rows)
