"""Fills the report's template. The page needs no other file."""

from base64 import b64encode
from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ... import __version__
from ...arrays import FloatArray, defined
from ...data import Classes
from ...display import cell
from ...display.html import render
from ...scoring.result import Result
from ...scoring.tables import summary_table
from ..advice import advise
from ..error_guide import ERROR_KINDS, commonest_classes, costliest
from ..review import Review, ShownImage

CHART_WIDTH, CHART_HEIGHT = 400, 260
_CLASS_COLUMNS = {
    "AP": "AP", "AP_50": "AP_50", "AP_75": "AP_75", "AR": "AR", "objects": "objects",
    "TP": "hits", "FP": "false alarms", "FN": "missed",
    "precision": "precision", "recall": "recall",
}  # fmt: skip


class ClassRow(NamedTuple):
    """`curve` is the precision at each percent of recall, in thousandths."""

    name: str
    values: dict[str, Any]
    curve: str


def report_page(review: Review) -> str:
    result, classes = review.result, _class_rows(review)
    return render(
        __package__,
        "report.html",
        review=review,
        result=result,
        point=review.point,
        advice=advise(review),
        summary=summary_table(result),
        errors=costliest(review.errors),
        error_kinds=ERROR_KINDS,
        classes=classes,
        class_columns={
            key: heading
            for key, heading in _CLASS_COLUMNS.items()
            if any(row.values[key] is not None for row in classes)
        },
        curves=_mean_curves(result),
        slider=_slider(review),
        reliability=_reliability(review),
        version=__version__,
        width=CHART_WIDTH,
        height=CHART_HEIGHT,
        cell=cell,
        commonest_classes=commonest_classes,
        tally=partial(_tally, result.truth.classes),
        base64=lambda content: b64encode(content).decode(),
    )


def _class_rows(review: Review) -> list[ClassRow]:
    """The classes that have objects or false alarms, the weakest first."""
    curves = review.result.pr_curves
    precision = (1000 * np.nan_to_num(curves.precision[curves.level()])).round().astype(int)
    rows = []
    for (name, row), curve in zip(review.result.per_class.items(), precision.tolist(), strict=True):
        values = row | review.point.per_class[name]
        if values["objects"] or values["FP"]:
            rows.append(ClassRow(name, values, " ".join(map(str, curve)) if row["objects"] else ""))
    return sorted(rows, key=lambda row: (row.values["AP"] is None, row.values["AP"] or 0))


def _mean_curves(result: Result) -> dict[str, str]:
    """By label: the usual threshold's curve, and those of up to two stricter ones."""
    curves, protocol = result.pr_curves, result.protocol
    levels = dict.fromkeys([curves.level(), *protocol.levels(0.75), *protocol.levels(0.9)])
    lines = {}
    for level in levels:
        if (mean_ap := curves.mean_average_precision(level)) is not None:
            overlap = f"{protocol.shape.overlap_name} {curves.iou_thresholds[level]:g}"
            points = _polyline(curves.recall, curves.mean_precision(level))
            lines[f"{overlap}: mAP {mean_ap:.3f}"] = points
    return lines


def _slider(review: Review) -> dict[str, Any] | None:
    if (stops := review.stops) is None:
        return None
    scores, *rates = stops
    low, high = scores[[0, -1]]
    across = (scores - low) / (high - low or 1)
    return {
        "stops": [
            [round(CHART_WIDTH * x, 1), str(score), *(cell(defined(rate)) for rate in values)]
            for x, score, *values in np.column_stack([across, *stops]).tolist()
        ],
        "start": int(np.searchsorted(scores, review.point.short_threshold or 0)),
        "ticks": [f"{tick:.3g}" for tick in np.linspace(low, high, 6)],
        "lines": {
            name: _polyline(across, values)
            for name, values in zip(("precision", "recall", "F1"), rates, strict=True)
        },
    }


def _reliability(review: Review) -> dict[str, Any] | None:
    if (bins := review.calibration) is None:
        return None
    dots = zip(bins.mean_score, bins.precision, bins.detections.tolist(), strict=True)
    return {
        "line": _polyline(bins.mean_score, bins.precision),
        "dots": [dot for dot in dots if dot[2]],
        "most": int(bins.detections.max()),
    }


def _tally(classes: Classes, shown: ShownImage, kind: str, total: int) -> str:
    """`sheep ×5, cow, …`: the classes of an image's marks of one kind, which may not be all."""
    counts = Counter(classes.labels[mark.label] for mark in shown.marks if mark.kind == kind)
    named = dict(counts.most_common(3))
    names = [f"{name} ×{count}" if count > 1 else name for name, count in named.items()]
    return ", ".join(names + ["…"] * (sum(named.values()) < total))


def _polyline(across: FloatArray, up: FloatArray) -> str:
    """SVG points for values from 0 to 1. Undefined ones are left out."""
    points = zip(across.tolist(), up.tolist(), strict=True)
    return " ".join(
        f"{CHART_WIDTH * x:.1f},{CHART_HEIGHT * (1 - y):.1f}" for x, y in points if not np.isnan(y)
    )
