"""Precision, recall and F-score against the score threshold."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ...analysis.operating_point import OperatingPoint
from ...arguments import checks_arguments
from . import canvas


@checks_arguments
def plot_score_curves(point: OperatingPoint, *, ax: Axes | None = None) -> Figure:
    """Return a matplotlib figure of what each score threshold gives, with that of `point` marked.

    Args:
        point: What `operating_point` returned.
        ax: Axes to draw on, in place of a new figure.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> result = dm.evaluate(*dm.simulate())
        >>> dm.plot_score_curves(dm.operating_point(result)).savefig("thresholds.png")
    """
    f_name = f"F{point.beta:g}"
    labels = [
        _label("precision", point.precision),
        _label("recall", point.recall),
        _label(f_name, point.f_score),
    ]
    threshold = point.score_threshold
    if threshold is not None:
        others = ", for the other classes" * bool(point.class_thresholds)
        labels.insert(0, f"score ≥ {point.short_threshold}{others}")

    ax = ax or canvas.new_axes(5.2, 3.6, canvas.legend_margins(labels))
    canvas.style_chart(ax)
    canvas.set_unit_range(ax.yaxis)
    title = f"Precision, recall and {f_name} by score threshold"
    subtitle = f"All classes pooled; a match needs an overlap ≥ {point.iou:.3g}"
    canvas.add_titles(ax, title, subtitle, x="Score threshold", y="")
    if threshold is None or len(point.curve.scores) == 0:
        canvas.set_unit_range(ax.xaxis)
        canvas.add_note(ax, "No detections")
        return canvas.figure_of(ax)

    low, high = _score_range(point.curve.scores[0], point.curve.scores[-1], threshold)
    _set_score_axis(ax, low, high)
    marker = ax.axvline(threshold, color=canvas.MUTED, linestyle="--", linewidth=1)
    canvas.add_legend(ax, [marker, *_draw_curves(ax, point, threshold, start=low)], labels)
    return canvas.figure_of(ax)


def _label(name: str, value: float | None) -> str:
    return f"{name} undefined" if value is None else f"{name} {value:.3f}"


def _score_range(*scores: float) -> tuple[float, float]:
    """0 to 1 for probabilities; for other scores, such as logits, a little more than they span."""
    low, high = min(scores), max(scores)
    if low >= 0 and high <= 1:
        return 0, 1
    padding = 0.03 * (high - low) or max(1, 0.1 * abs(low))
    return low - padding, high + padding


def _set_score_axis(ax: Axes, low: float, high: float) -> None:
    if (low, high) == (0, 1):
        canvas.set_unit_range(ax.xaxis)
        return
    positions = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)
    labels = [f"{position:g}".replace("-", "−") for position in positions]
    canvas.set_ticks(ax.xaxis, positions, labels)
    ax.set_xlim(low, high)


def _draw_curves(
    ax: Axes, point: OperatingPoint, threshold: float, *, start: float
) -> list[Line2D]:
    """Draw the three curves, each with a dot at `threshold`."""
    curve = point.curve
    lines = []
    for values, chosen, color, width in (
        (curve.precision, point.precision, canvas.ORANGE, 1.5),
        (curve.recall, point.recall, canvas.GREEN, 1.5),
        (curve.f_score, point.f_score, canvas.BLUE, 2.5),
    ):
        # Any threshold up to the next score keeps the same detections, so the curves are steps.
        steps = np.r_[start, curve.scores], np.r_[values[0], values]
        lines += ax.plot(*steps, "-", drawstyle="steps-pre", color=color, linewidth=width)
        if chosen is not None and not point.class_thresholds:
            ax.plot(threshold, chosen, "o", c=color, ms=7, mec="white", zorder=3, clip_on=False)
    return lines
