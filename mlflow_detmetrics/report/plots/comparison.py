"""Two results in one picture: their mean P-R curves, and the classes that moved most."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...analysis.comparison import Differences
from ...errors import check_argument
from . import canvas
from .names import picture_name, picture_names
from .pr_curves import draw_frame

_COLOURS = canvas.ORANGE, canvas.BLUE


def plot_comparison(comparison: Differences, *, ax: Axes | None = None) -> Figure:
    """Overlay the two mean P-R curves; on a figure of its own, add the classes that moved most."""
    check_argument("comparison", comparison, Differences, made_by="compare")
    if ax is None:
        ax = canvas.new_axes(4.4, 4.2, canvas.Margins(right=6.2))
        _, bottom, _, height = ax.get_position().bounds
        _draw_movers(canvas.figure_of(ax).add_axes((0.66, bottom, 0.31, height)), comparison)
    lines, labels = [], []
    sides = zip((comparison.baseline, comparison.candidate), comparison.names, strict=True)
    for (result, name), colour, role in zip(
        sides, _COLOURS, ("baseline", "candidate"), strict=True
    ):
        curves = result.pr_curves
        level = curves.level()
        lines += ax.plot(curves.recall, curves.mean_precision(level), "-", c=colour, lw=2.5)
        threshold, mean_ap = curves.iou_thresholds[level], curves.mean_average_precision(level)
        labels.append(f"mAP@{threshold:.3g} = {mean_ap or 0:.3f}  {picture_name(name, role)}")
    draw_frame(
        ax, f"Mean over classes; a match needs {result.protocol.overlap_name} ≥ {threshold:.3g}"
    )
    canvas.add_legend(ax, lines, labels, inside=True)
    return canvas.figure_of(ax)


def _draw_movers(ax: Axes, comparison: Differences) -> None:
    canvas.style_chart(ax)
    subtitle = "Candidate − baseline, with 95% intervals"
    canvas.add_titles(ax, "Classes that moved most", subtitle, x="Difference in AP", y="")
    movers = [*comparison.lost, *reversed(comparison.gained)]
    if not movers:
        canvas.add_note(ax, "No class moved")
    for row, name in enumerate(movers):
        moved = comparison.per_class[name]
        colour = _COLOURS[name in comparison.gained]
        ax.plot([moved.low or 0, moved.high or 0], [row, row], "-", c=colour, lw=2, alpha=0.45)
        ax.plot([moved.delta or 0], [row], "o", c=colour, ms=6)
    ax.axvline(0, color=canvas.MUTED, linewidth=0.8)
    classes = comparison.baseline.truth.classes
    names = picture_names(classes, map(classes.labels.index, movers))
    canvas.set_ticks(ax.yaxis, range(len(movers)), names)
    ax.set_ylim(-0.6, max(len(movers), 1) - 0.4)
    left, right = ax.get_xlim()
    ticks = [tick for tick in ax.get_xticks() if left <= tick <= right]
    canvas.set_ticks(ax.xaxis, ticks, [f"{round(tick, 9):+g}" if tick else "0" for tick in ticks])
