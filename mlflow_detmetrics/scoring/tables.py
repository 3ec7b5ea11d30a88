"""The rows and columns in which a result is shown."""

from typing import TYPE_CHECKING

from ..display import Table, cell
from ..engine.protocols import Protocol, Statistic
from ..errors import counted

if TYPE_CHECKING:
    from .result import Result

_MOST_CLASSES = 100
_CLASSES_AT_EACH_END = 15


def result_tables(result: "Result") -> list[Table]:
    """The classes, then the summary, which so stays in view in a terminal."""
    return [_class_table(result), summary_table(result)]


def summary_table(result: "Result") -> Table:
    protocol = result.protocol
    title = (
        f"{protocol.name} {protocol.shape.name}: {counted(len(result.truth.images), 'image')}, "
        f"{counted(len(result.truth), 'object')}, {counted(len(result.predictions), 'detection')}"
    )
    if result.latency_ms is not None:
        title += f", {result.latency_ms:,.1f} ms an image"
    rows = [
        [each.key, cell(result.summary[each.key]), *_conditions(each, protocol)]
        for each in protocol.statistics
    ]
    header = ["metric", "value", protocol.shape.overlap_name, "size", "max detections"]
    return Table(title, header, rows)


def _conditions(statistic: Statistic, protocol: Protocol) -> list[str]:
    thresholds = protocol.iou_thresholds if statistic.iou is None else [statistic.iou]
    span = ":".join(f"{value:.2f}" for value in sorted({thresholds[0], thresholds[-1]}))
    cap = statistic.cap or max(protocol.max_detections, default=None)
    return [span, protocol.bands[statistic.band].name, cell(cap)]


def _class_table(result: "Result") -> Table:
    scored = {name: row for name, row in result.per_class.items() if row["AP"] is not None}
    names = sorted(scored, key=lambda name: -scored[name]["AP"])
    rows = [[name, *map(cell, scored[name].values())] for name in names]
    header = ["class", *next(iter(scored.values()), ())]
    if len(rows) > _MOST_CLASSES:
        between = [f"({len(rows) - 2 * _CLASSES_AT_EACH_END:,} more)", *[""] * (len(header) - 1)]
        rows[_CLASSES_AT_EACH_END:-_CLASSES_AT_EACH_END] = [between]
    return Table(f"{counted(len(scored), 'class')} with objects", header, rows)
