"""What each kind of error costs."""

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...analysis.error_breakdown import ErrorKind
from ...arguments import checks_arguments
from ...errors import InputError, quote
from . import canvas


@checks_arguments
def plot_errors(breakdown: Mapping[str, ErrorKind], *, ax: Axes | None = None) -> Figure:
    """Return a matplotlib figure of the mAP_50 that fixing each kind of error would gain.

    Args:
        breakdown: What `error_breakdown` returned.
        ax: Axes to draw on, in place of a new figure.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> result = dm.evaluate(*dm.simulate())
        >>> dm.plot_errors(dm.error_breakdown(result)).savefig("errors.png")
    """
    if not isinstance(breakdown, Mapping):
        raise InputError(f"breakdown is {quote(breakdown)}. Give what error_breakdown returns.")
    ax = ax or canvas.new_axes(5.2, 2.8, canvas.Margins(left=1.1))
    canvas.style_chart(ax)
    subtitle = "Each kind fixed alone, so the gains do not add up. Counts are in brackets."
    canvas.add_titles(ax, "What each kind of error costs", subtitle, x="Gain in mAP_50", y="")
    gains = [error.gain or 0 for error in breakdown.values()]
    colors = [canvas.ORANGE if gain == max(gains) else canvas.BLUE for gain in gains]
    ax.barh(range(len(gains)), gains, height=0.62, color=colors)
    for row, error in enumerate(breakdown.values()):
        label = f"  {'undefined' if error.gain is None else f'{error.gain:.3f}'} ({error.count:,})"
        ax.text(gains[row], row, label, va="center", **canvas.plain(label, canvas.SMALL_SIZE))
    right = max(1.3 * max(gains), 0.01)
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, right)
    canvas.set_ticks(ax.xaxis, ticks, [f"{tick:g}" for tick in ticks])
    canvas.set_ticks(ax.yaxis, range(len(gains)), list(breakdown), canvas.LABEL_SIZE)
    ax.set(xlim=(0, right), ylim=(len(gains) - 0.4, -0.6))
    ax.grid(False, axis="y")
    return canvas.figure_of(ax)
