"""The confusion matrix: rows are the truth, columns the predictions, and background comes last."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, Normalize, PowerNorm
from matplotlib.patches import Rectangle

from mlflow_detmetrics.analysis.operating_point import OperatingPoint
from mlflow_detmetrics.errors import check_argument
from mlflow_detmetrics.report.plots import canvas
from mlflow_detmetrics.report.plots.cell_text import write_in_cells
from mlflow_detmetrics.report.plots.fonts import text_width
from mlflow_detmetrics.report.plots.names import picture_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import QuadMesh
    from matplotlib.figure import Figure
    from numpy.typing import NDArray

_MOST_SHOWN_WHOLE = 100
_SHOWN_OF_MORE = 30
_MOST_CELLS_WITH_LONG_COUNTS = 12
_SHADES = LinearSegmentedColormap.from_list(
    "detmetrics", ["#eef4fd", "#a9c7f2", "#4f86df", canvas.BLUE, "#0a2a6e"]
)
_NEEDS_WHITE_TEXT = 0.48


@dataclass(frozen=True)
class _View:
    """The part of a confusion matrix that a picture has room for."""

    counts: NDArray[np.int64]
    names: list[str]
    class_count: int
    remarks: list[str]


def plot_confusion_matrix(
    point: OperatingPoint, *, normalize: bool = False, ax: Axes | None = None
) -> Figure:
    """Draw the confusion matrix, leaving out classes with neither objects nor kept detections.

    Of more than 100 classes, the 30 most confused are shown and the others are summed.

    Args:
        point: What `operating_point` returned.
        normalize: Show each cell as a percentage of its row, in place of its count.
        ax: Axes to draw on, in place of a new figure.
    """
    check_argument("point", point, OperatingPoint, made_by="operating_point")
    view = _view_of(point)
    ax = ax or _new_axes(view)
    subtitle = "\n".join([_settings(point), *view.remarks])
    title = "Confusion matrix, % of each row" if normalize else "Confusion matrix"
    canvas.add_titles(ax, title, subtitle, x="Predicted", y="Truth")
    if view.class_count == 0:
        canvas.set_ticks(ax.xaxis, [], [])
        canvas.set_ticks(ax.yaxis, [], [])
        canvas.add_note(ax, "No objects and no detections")
    else:
        draw_cells = _draw_shares if normalize else _draw_counts
        draw_cells(ax, view)
        _draw_rules(ax, view)
        _draw_names(ax, view.names)
    ax.spines[:].set(visible=True, color=canvas.FAINT, linewidth=0.8)
    return canvas.figure_of(ax)


def _settings(point: OperatingPoint) -> str:
    threshold = point.score_threshold
    kept = "No detections" if threshold is None else f"Score ≥ {threshold:.4g}"
    return f"{kept}; a match needs an overlap ≥ {point.iou:.3g}"


def _view_of(point: OperatingPoint) -> _View:
    counts = point.confusion_matrix
    background = len(counts) - 1
    present = np.flatnonzero((counts.sum(axis=0) + counts.sum(axis=1))[:-1])
    shown = present if len(present) <= _MOST_SHOWN_WHOLE else _most_confused(counts, present)
    others = np.setdiff1d(present, shown)

    groups, last_names, remarks = [*shown[:, None], [background]], [point.labels[-1]], []
    if len(others):
        groups.insert(-1, others)
        last_names.insert(0, f"{len(others):,} others")
        remarks.append(
            f"The {len(shown)} most confused of {len(present):,} classes. The others are summed: "
            "their diagonal cell includes confusions among them"
        )
    if absent := background - len(present):
        noun = "class" if absent == 1 else "classes"
        remarks.append(f"Not shown: {absent:,} {noun} without objects or detections")

    rows = np.stack([counts[group].sum(axis=0) for group in groups])
    summed = np.stack([rows[:, group].sum(axis=1) for group in groups], axis=1)
    names = picture_names(point.classes, shown, taken=last_names)
    return _View(summed, names + last_names, len(shown), remarks)


def _most_confused(counts: NDArray[np.int64], present: NDArray[np.intp]) -> NDArray[np.intp]:
    """The classes most often swapped with another; on a tie, with background. In class order."""
    between = counts[:-1, :-1]
    swaps = between.sum(axis=0) + between.sum(axis=1) - 2 * between.diagonal()
    with_background = counts[-1, :-1] + counts[:-1, -1]
    worst_first = present[np.lexsort((-with_background[present], -swaps[present]))]
    return np.sort(worst_first[:_SHOWN_OF_MORE])


def _side(cells: int) -> float:
    """The matrix's side in inches: cells shrink as they multiply, but stay legible."""
    return float(np.interp(cells, [2, 6, 21, 41, 81, 101], [3.2, 3.8, 6.0, 8.4, 11.4, 13.6]))


def _name_size(cell_inches: float) -> float:
    return min(canvas.SMALL_SIZE + 0.5, 0.72 * 72 * cell_inches)


def _name_width(names: list[str], size: float) -> float:
    return max(text_width(name, size) for name in names)


def _name_angle(name_inches: float, cell_inches: float) -> int:
    """How far to turn column names so that they clear each other."""
    if name_inches < 0.95 * cell_inches:
        return 0
    return 45 if cell_inches > 0.25 else 90


def _new_axes(view: _View) -> Axes:
    side = _side(len(view.names))
    cell = side / len(view.names)
    width = _name_width(view.names, _name_size(cell))
    height = width * np.sin(np.radians(_name_angle(width, cell)))
    top = 0.65 + 0.155 * len(view.remarks)
    return canvas.new_axes(side, side, canvas.Margins(width + 0.55, 1.0, height + 0.62, top))


def _cell_inches(ax: Axes, cells: int) -> float:
    return min(ax.bbox.width, ax.bbox.height) / canvas.figure_of(ax).dpi / cells


def _draw_counts(ax: Axes, view: _View) -> None:
    # One frequent class, or the summed others, must not leave every other cell blank.
    named = slice(view.class_count)
    top = max(view.counts[named].max(), view.counts[:, named].max())
    is_roomy = len(view.names) <= _MOST_CELLS_WITH_LONG_COUNTS
    write = "{:.0f}".format if is_roomy else _short_count
    mesh = _draw_cells(ax, view.counts.astype(float), PowerNorm(0.5, 0, top), write)
    ticks = _round_ticks(top)
    labels = [f"{tick:,}" for tick in ticks]
    if top < view.counts.max():
        labels[-1] += "+"
    _draw_scale(ax, mesh, ticks, labels)


def _round_ticks(top: int) -> list[int]:
    """Counts of one significant digit that spread over a square-root scale, and its two ends."""
    between = (int(float(f"{top * place**2:.1g}")) for place in (0.25, 0.5, 0.75))
    return sorted({0, *between, top})


def _draw_shares(ax: Axes, view: _View) -> None:
    shares = view.counts / view.counts.sum(axis=1, keepdims=True).clip(min=1)
    mesh = _draw_cells(ax, shares, Normalize(0, 1), _percentage)
    ticks = [0, 0.25, 0.5, 0.75, 1]
    _draw_scale(ax, mesh, ticks, [f"{tick:.0%}" for tick in ticks])


def _short_count(count: float) -> str:
    return f"{count:.0f}" if count < 10_000 else f"{count / 1000:.0f}k"


def _percentage(share: float) -> str:
    return "<1" if share < 0.01 else f"{100 * share:.0f}"


def _draw_cells(
    ax: Axes, values: NDArray[np.float64], norm: Normalize, write: Callable[[float], str]
) -> QuadMesh:
    """Shade and number every cell that is not zero."""
    edges = np.arange(len(values) + 1) - 0.5
    ax.grid(False)
    mesh = ax.pcolormesh(
        edges, edges, np.ma.masked_equal(values, 0), cmap=_SHADES, norm=norm, shading="flat"
    )
    ax.set(xlim=(edges[0], edges[-1]), ylim=(edges[-1], edges[0]), aspect="equal")

    rows, columns = np.nonzero(values)
    filled = values[rows, columns]
    cell_points = 72 * _cell_inches(ax, len(values))
    write_in_cells(
        ax,
        np.c_[columns, rows],
        [write(value) for value in filled],
        ["white" if shade > _NEEDS_WHITE_TEXT else canvas.INK for shade in norm(filled)],
        size=float(np.interp(cell_points, [10, 20, 45], [6, 8, 11])) / max(cell_points, 10),
    )
    return mesh


def _draw_scale(ax: Axes, mesh: QuadMesh, ticks: Sequence[float], labels: list[str]) -> None:
    inch = 1 / _cell_inches(ax, 1)
    height = min(1, 4 * inch)
    box = ax.inset_axes((1 + 0.15 * inch, 1 - height, 0.12 * inch, height))
    canvas.figure_of(ax).colorbar(mesh, cax=box)
    canvas.set_ticks(box.yaxis, ticks, labels)
    box.spines[:].set_visible(False)
    box.tick_params(color=canvas.FAINT, length=2, direction="out")


def _draw_rules(ax: Axes, view: _View) -> None:
    """Rule the cells, set the classes apart from what follows them, and void the last corner."""
    cells = len(view.names)
    inner = np.arange(1, cells) - 0.5
    colors = [canvas.GRID if edge < view.class_count - 1 else canvas.FAINT for edge in inner]
    for draw in (ax.hlines, ax.vlines):
        draw(inner, -0.5, cells - 0.5, colors=colors, linewidths=0.6, linestyles="solid")
    corner = (cells - 1.5, cells - 1.5)
    ax.add_patch(Rectangle(corner, 1, 1, facecolor=canvas.GRID, linewidth=0))


def _draw_names(ax: Axes, names: list[str]) -> None:
    cell = _cell_inches(ax, len(names))
    size = _name_size(cell)
    ax.tick_params(length=0, pad=5)
    canvas.set_ticks(ax.xaxis, range(len(names)), names, size)
    canvas.set_ticks(ax.yaxis, range(len(names)), names, size)
    if angle := _name_angle(_name_width(names, size), cell):
        for tick in ax.xaxis.get_major_ticks():
            tick.label1.set(rotation=angle, rotation_mode="anchor", ha="right", va="center")
