"""Precision against recall: a thin line for each class and a thick one for their mean."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...arguments import checks_arguments
from ...arrays import FloatArray
from ...scoring.result import Result
from . import canvas
from .names import picture_names

_CLASS_STYLES = [(color, dashes) for dashes in ("-", "--") for color in canvas.PALETTE]


@checks_arguments
def plot_pr_curves(result: Result, *, iou: float | None = None, ax: Axes | None = None) -> Figure:
    """Return a matplotlib figure of each class's precision-recall curve, and their mean.

    Up to 20 classes are named in the legend with their AP; more are drawn in grey.

    Args:
        result: What `evaluate` returned.
        iou: One of the thresholds that were scored. By default 0.5, or else the lowest.
        ax: Axes to draw on, in place of a new figure.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> dm.plot_pr_curves(dm.evaluate(*dm.simulate()), iou=0.75).savefig("pr_curves.png")
    """
    curves = result.pr_curves
    level = curves.level(iou)
    threshold = f"{curves.iou_thresholds[level]:.3g}"
    scored = np.flatnonzero(~np.isnan(curves.average_precision[level]))
    mean_ap = curves.mean_average_precision(level)
    are_named = len(scored) <= len(_CLASS_STYLES)

    labels = [] if mean_ap is None else [f"mAP@{threshold} = {mean_ap:.3f}"]
    if are_named:
        names = picture_names(result.truth.classes, scored)
        values = curves.average_precision[level, scored]
        labels += [f"AP {ap:.3f}  {name}" for ap, name in zip(values, names, strict=True)]
    else:
        labels.append(f"each of {len(scored):,} classes")

    ax = ax or canvas.new_axes(4.4, 4.2, canvas.legend_margins(labels))
    draw_frame(ax, f"A match needs {result.protocol.shape.overlap_name} ≥ {threshold}")
    if mean_ap is None:
        canvas.add_note(ax, "No objects to find")
        return canvas.figure_of(ax)

    draw_classes = _draw_in_colour if are_named else _draw_in_grey
    handles = draw_classes(ax, curves.recall, curves.precision_at(level)[scored])
    mean = ax.plot(curves.recall, curves.mean_precision(level), "-", c=canvas.BLUE, lw=3, zorder=3)
    canvas.add_legend(ax, [*mean, *handles], labels)
    if mean_ap == 0:
        canvas.add_note(ax, "No object was found")
    return canvas.figure_of(ax)


def draw_frame(ax: Axes, subtitle: str) -> None:
    canvas.style_chart(ax)
    canvas.set_unit_range(ax.xaxis)
    canvas.set_unit_range(ax.yaxis)
    canvas.add_titles(ax, "Precision–recall curves", subtitle, x="Recall", y="Precision")


def _draw_in_colour(ax: Axes, recall: FloatArray, precision: FloatArray) -> list[Line2D]:
    """Draw `(classes, points)` curves, each in its own style, and return their legend handles."""
    return [
        ax.plot(recall, curve, dashes, color=color, linewidth=1)[0]
        for curve, (color, dashes) in zip(precision, _CLASS_STYLES, strict=False)
    ]


def _draw_in_grey(ax: Axes, recall: FloatArray, precision: FloatArray) -> list[Line2D]:
    """Draw the curves as one collection, the fainter the more there are, with one legend handle."""
    points = np.stack(np.broadcast_arrays(recall, precision), axis=-1)
    opacity = max(0.03, 7 / len(precision) ** 0.7)
    lines = LineCollection(
        list(points), colors=canvas.MUTED, linestyles="-", linewidths=0.6, alpha=opacity
    )
    ax.add_collection(lines, autolim=False)
    return [Line2D([], [], color=canvas.FAINT, linestyle="-", linewidth=0.8)]
