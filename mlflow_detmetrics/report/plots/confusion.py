"""The confusion matrix: rows are the truth, columns the predictions, and background comes last."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...analysis.confusion import Digest, digest_of
from ...analysis.operating_point import OperatingPoint
from ...arguments import checks_arguments
from ...errors import counted
from . import canvas
from .cells import cell_inches, draw_counts, draw_rules, draw_shares
from .fonts import text_width
from .names import picture_names


@checks_arguments
def plot_confusion_matrix(
    point: OperatingPoint, *, normalize: bool = False, ax: Axes | None = None
) -> Figure:
    """Return a matplotlib figure of the confusion matrix, without the classes that are empty.

    Of more than 100 classes, the 30 most confused are shown and the others are summed.

    Args:
        point: What `operating_point` returned.
        normalize: Show each cell as a percentage of its row, in place of its count.
        ax: Axes to draw on, in place of a new figure.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> point = dm.operating_point(dm.evaluate(*dm.simulate()))
        >>> dm.plot_confusion_matrix(point, normalize=True).savefig("confusion.png")
    """
    digest = digest_of(point)
    names, remarks = _names(point, digest), _remarks(digest)
    ax = ax or _new_axes(names, remarks)
    subtitle = "\n".join([canvas.conditions(point), *remarks])
    title = "Confusion matrix, % of each row" if normalize else "Confusion matrix"
    canvas.add_titles(ax, title, subtitle, x="Predicted", y="Truth")
    if not digest.classes:
        canvas.set_ticks(ax.xaxis, [], [])
        canvas.set_ticks(ax.yaxis, [], [])
        canvas.add_note(ax, "No objects and no detections")
    else:
        draw_cells = draw_shares if normalize else draw_counts
        draw_cells(ax, digest)
        draw_rules(ax, digest)
        _draw_names(ax, names)
    ax.spines[:].set(visible=True, color=canvas.FAINT, linewidth=0.8)
    return canvas.figure_of(ax)


def _names(point: OperatingPoint, digest: Digest) -> list[str]:
    last = [f"{digest.summed:,} others"] * bool(digest.summed) + point.labels[-1:]
    return picture_names(point.classes, digest.classes, taken=last) + last


def _remarks(digest: Digest) -> list[str]:
    remarks, shown = [], len(digest.classes)
    if digest.summed:
        remarks.append(
            f"The {shown} most confused of {shown + digest.summed:,} classes. The others are "
            "summed: their diagonal cell includes confusions among them"
        )
    if digest.absent:
        absent = counted(digest.absent, "class")
        remarks.append(f"Not shown: {absent} without objects or detections")
    return remarks


def _side(cells: int) -> float:
    """The matrix's side in inches: cells shrink as they multiply, but stay legible."""
    return float(np.interp(cells, [2, 6, 21, 41, 81, 101], [3.2, 3.8, 6.0, 8.4, 11.4, 13.6]))


def _name_size(cell: float) -> float:
    return min(canvas.SMALL_SIZE + 0.5, 0.72 * 72 * cell)


def _name_width(names: list[str], size: float) -> float:
    return max(text_width(name, size) for name in names)


def _name_angle(width: float, cell: float) -> int:
    """How far to turn column names so that they clear each other. Both lengths are in inches."""
    if width < 0.95 * cell:
        return 0
    return 45 if cell > 0.25 else 90


def _new_axes(names: list[str], remarks: list[str]) -> Axes:
    side = _side(len(names))
    cell = side / len(names)
    width = _name_width(names, _name_size(cell))
    height = width * np.sin(np.radians(_name_angle(width, cell)))
    top = canvas.top_margin(remarks)
    return canvas.new_axes(side, side, canvas.Margins(width + 0.55, 1.0, height + 0.62, top))


def _draw_names(ax: Axes, names: list[str]) -> None:
    cell = cell_inches(ax, len(names))
    size = _name_size(cell)
    ax.tick_params(length=0, pad=5)
    canvas.set_ticks(ax.xaxis, range(len(names)), names, size)
    canvas.set_ticks(ax.yaxis, range(len(names)), names, size)
    if angle := _name_angle(_name_width(names, size), cell):
        for tick in ax.xaxis.get_major_ticks():
            tick.label1.set(rotation=angle, rotation_mode="anchor", ha="right", va="center")
