"""Fills the report's template. The page needs no other file."""

import re
from typing import Any

import numpy as np
from markupsafe import Markup, escape

from ... import __version__
from ...analysis.comparison.changes import Changes
from ...analysis.comparison.differences import Comparison
from ...analysis.error_breakdown import ERROR_NAMES
from ...analysis.froc import SENSITIVITY_POINTS, SHOWN_POINTS
from ...arrays import FloatArray
from ...data.file_names import without_location
from ...display import cell
from ...display.html import render
from ...errors import counted
from ...scoring.result import Result
from ...scoring.tables import summary_table
from ..advice import advise
from ..error_guide import ERROR_KINDS, costliest, where_a_fix_pays
from ..links import Links, text
from ..review import Review
from .data import PageData
from .script import page_script

CHART_WIDTH, CHART_HEIGHT = 400, 260


def report_page(review: Review, comparison: Comparison | None = None) -> str:
    result, link = review.result, Links(review)
    changes = Changes(comparison.baseline, result, review.score_threshold) if comparison else None
    data = PageData(review, changes)
    return render(
        __package__,
        "report.html",
        review=review,
        result=result,
        comparison=comparison,
        data=data,
        script=Markup(page_script()),
        advice=advise(review, link),
        summary=summary_table(result),
        errors=costliest(review.errors),
        error_kinds=ERROR_KINDS,
        error_names=ERROR_NAMES,
        curves=_mean_curves(result),
        reliability=_reliability(review),
        false_alarms=_false_alarms(review),
        version=__version__,
        width=CHART_WIDTH,
        height=CHART_HEIGHT,
        cell=cell,
        counted=counted,
        link=link,
        text=text,
        where_a_fix_pays=where_a_fix_pays,
        with_code=_with_code,
        without_location=without_location,
    )


def _with_code(note: str) -> Markup:
    """A note quotes the names of fields and options in backticks."""
    return Markup(re.sub(r"`(\w+)`", r"<code>\1</code>", escape(note)))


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


def _reliability(review: Review) -> dict[str, Any] | None:
    if (bins := review.calibration) is None:
        return None
    dots = zip(bins.mean_score, bins.precision, bins.detections.tolist(), strict=True)
    return {
        "line": _polyline(bins.mean_score, bins.precision),
        "dots": [dot for dot in dots if dot[2]],
        "most": int(bins.detections.max()),
    }


def _false_alarms(review: Review) -> dict[str, Any]:
    """On a logarithmic axis, which spans the points that are shown."""

    def across(points: FloatArray) -> FloatArray:
        return np.log(points / SHOWN_POINTS[0]) / np.log(SHOWN_POINTS[-1] / SHOWN_POINTS[0])

    dots = SENSITIVITY_POINTS, across(SENSITIVITY_POINTS), review.froc.recall_at(SENSITIVITY_POINTS)
    return {
        "ticks": SHOWN_POINTS[::100].round(2).tolist(),
        "line": _polyline(across(SHOWN_POINTS), review.froc.recall_at(SHOWN_POINTS)),
        "dots": list(zip(*(each.tolist() for each in dots), strict=True)),
    }


def _polyline(across: FloatArray, up: FloatArray) -> str:
    """SVG points for values from 0 to 1. Undefined ones are left out."""
    points = zip(across.tolist(), up.tolist(), strict=True)
    return " ".join(
        f"{CHART_WIDTH * x:.1f},{CHART_HEIGHT * (1 - y):.1f}" for x, y in points if not np.isnan(y)
    )
