"""Two results in one picture: their mean P-R curves, and the classes that moved most."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...analysis.comparison.bootstrap import Difference
from ...analysis.comparison.differences import Comparison
from ...arguments import checks_arguments
from . import canvas
from .fonts import text_width
from .names import picture_name, picture_names
from .pr_curves import draw_frame

_COLOURS = {"baseline": canvas.ORANGE, "candidate": canvas.BLUE}
_WIDTH, _MOVERS_WIDTH = 4.4, 3.5  # Of the two axes, in inches.


@checks_arguments
def plot_comparison(comparison: Comparison, *, ax: Axes | None = None) -> Figure:
    """Return a matplotlib figure of two mean P-R curves, and of the classes that moved most.

    Args:
        comparison: What `compare` returned.
        ax: Axes to draw the curves alone on, in place of a new figure.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> results = [dm.evaluate(*dm.simulate(skill)) for skill in (0.6, 0.8)]
        >>> dm.plot_comparison(dm.compare(*results)).savefig("comparison.png")
    """
    ax = ax or _new_axes_beside_movers(comparison)
    lines, labels = [], []
    sides = zip((comparison.baseline, comparison.candidate), comparison.names, strict=True)
    for (result, name), (role, colour) in zip(sides, _COLOURS.items(), strict=True):
        curves = result.pr_curves
        level = curves.level()
        lines += ax.plot(curves.recall, curves.mean_precision(level), "-", c=colour, lw=2.5)
        threshold, mean_ap = curves.iou_thresholds[level], curves.mean_average_precision(level)
        value = "undefined" if mean_ap is None else f"= {mean_ap:.3f}"
        labels.append(f"mAP@{threshold:.3g} {value}  {picture_name(name, role, columns=36)}")
    overlap = result.protocol.shape.overlap_name
    draw_frame(ax, f"Mean over classes; a match needs {overlap} ≥ {threshold:.3g}")
    canvas.add_legend(ax, lines, labels, inside=True)
    return canvas.figure_of(ax)


def _new_axes_beside_movers(comparison: Comparison) -> Axes:
    movers = [*comparison.lost, *reversed(comparison.gained)]
    classes = comparison.baseline.truth.classes
    names = picture_names(classes, map(classes.labels.index, movers))
    gap = 0.6 + max((text_width(name, canvas.SMALL_SIZE) for name in names), default=0)
    ax = canvas.new_axes(_WIDTH, 4.2, canvas.Margins(right=gap + _MOVERS_WIDTH + 0.35))
    left, bottom, width, height = ax.get_position().bounds
    inch = width / _WIDTH
    beside = left + width + gap * inch, bottom, _MOVERS_WIDTH * inch, height
    moves = [comparison.per_class[name] for name in movers]
    _draw_movers(canvas.figure_of(ax).add_axes(beside, facecolor="white"), names, moves)
    return ax


def _draw_movers(ax: Axes, names: list[str], moves: list[Difference]) -> None:
    canvas.style_chart(ax)
    subtitle = "Candidate − baseline, with 95% intervals"
    canvas.add_titles(ax, "Classes that moved most", subtitle, x="Difference in AP", y="")
    if not moves:
        canvas.add_note(ax, "No class moved")
    for row, move in enumerate(moves):
        colour = _COLOURS["candidate" if (move.delta or 0) > 0 else "baseline"]
        ax.plot(np.array([move.low, move.high], float), [row, row], "-", c=colour, lw=2, alpha=0.45)
        ax.plot(np.array([move.delta], float), [row], "o", c=colour, ms=6)
    ax.axvline(0, color=canvas.MUTED, linewidth=0.8)
    canvas.set_ticks(ax.yaxis, range(len(names)), names)
    ax.set_ylim(-0.6, max(len(names), 1) - 0.4)
    left, right = ax.get_xlim()
    ticks = [tick for tick in ax.get_xticks() if left <= tick <= right]
    canvas.set_ticks(ax.xaxis, ticks, [f"{round(tick, 9):+g}" if tick else "0" for tick in ticks])
