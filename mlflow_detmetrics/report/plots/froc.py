"""Recall against false alarms per image."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...analysis.froc import SENSITIVITY_POINTS, SHOWN_POINTS, Froc
from ...arguments import checks_arguments
from ...display import cell
from . import canvas

_TICKS = {0.01: "0.01", 0.03: "0.03"} | {
    point: f"{point:g}" if point >= 1 else f"1/{1 / point:g}" for point in SENSITIVITY_POINTS
}


@checks_arguments
def plot_froc(curve: Froc, *, ax: Axes | None = None) -> Figure:
    """Return a matplotlib figure of the recall that so many false alarms per image buy.

    Args:
        curve: What `froc` returned, or one of its `per_class`.
        ax: Axes to draw on, in place of a new figure.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> result = dm.evaluate(*dm.simulate())
        >>> dm.plot_froc(dm.froc(result)).savefig("froc.png")
    """
    ax = ax or canvas.new_axes(5.2, 3.6, canvas.Margins(top=0.8))
    canvas.style_chart(ax)
    subtitle = (
        f"Sensitivity {cell(curve.sensitivity)}, the mean of the dots; log-average miss rate "
        f"{cell(curve.log_average_miss_rate)}\nA match needs an overlap ≥ {curve.iou:.3g}"
    )
    title = "Recall by false alarms per image (FROC)"
    canvas.add_titles(ax, title, subtitle, x="False alarms per image", y="Recall")
    ax.set_xscale("log")
    canvas.set_ticks(ax.xaxis, _TICKS, list(_TICKS.values()))
    ax.set_xlim(SHOWN_POINTS[0], SHOWN_POINTS[-1])
    canvas.set_unit_range(ax.yaxis)
    if curve.objects:
        line = SHOWN_POINTS, curve.recall_at(SHOWN_POINTS)
        ax.plot(*line, "-", drawstyle="steps-post", color=canvas.BLUE, linewidth=2)
        dots = SENSITIVITY_POINTS, curve.recall_at(SENSITIVITY_POINTS)
        ax.plot(*dots, "o", c=canvas.BLUE, ms=7, mec="white", zorder=3, clip_on=False)
    else:
        canvas.add_note(ax, "No objects")
    return canvas.figure_of(ax)
