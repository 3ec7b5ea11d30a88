"""The cells of a confusion matrix: their shades and numbers, their rules, and the scale."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import LinearSegmentedColormap, Normalize, PowerNorm
from matplotlib.patches import Rectangle

from ...analysis.confusion import Digest
from ...arrays import FloatArray
from . import canvas
from .cell_text import write_in_cells

_MOST_CELLS_WITH_LONG_COUNTS = 12
_SHADES = LinearSegmentedColormap.from_list(
    "detmetrics", ["#eef4fd", "#a9c7f2", "#4f86df", canvas.BLUE, "#0a2a6e"]
)
_NEEDS_WHITE_TEXT = 0.48


def cell_inches(ax: Axes, cells: int) -> float:
    return min(ax.bbox.width, ax.bbox.height) / canvas.figure_of(ax).dpi / cells


def draw_counts(ax: Axes, digest: Digest) -> None:
    # One frequent class, or the summed others, must not leave every other cell blank.
    named = slice(len(digest.classes))
    top = int(max(digest.counts[named].max(), digest.counts[:, named].max()))
    is_roomy = len(digest.counts) <= _MOST_CELLS_WITH_LONG_COUNTS
    write = "{:.0f}".format if is_roomy else _short_count
    mesh = _draw_cells(ax, digest.counts.astype(float), PowerNorm(0.5, 0, top), write)
    ticks = _round_ticks(top)
    labels = [f"{tick:,}" for tick in ticks]
    if top < digest.counts.max():
        labels[-1] += "+"
    _draw_scale(ax, mesh, ticks, labels)


def _round_ticks(top: int) -> list[int]:
    """Counts of one significant digit that spread over a square-root scale, and its two ends."""
    between = (int(float(f"{top * place**2:.1g}")) for place in (0.25, 0.5, 0.75))
    return sorted({0, *between, top})


def draw_shares(ax: Axes, digest: Digest) -> None:
    mesh = _draw_cells(ax, digest.shares, Normalize(0, 1), _percentage)
    ticks = [0, 0.25, 0.5, 0.75, 1]
    _draw_scale(ax, mesh, ticks, [f"{tick:.0%}" for tick in ticks])


def _short_count(count: float) -> str:
    return f"{count:.0f}" if count < 10_000 else f"{count / 1000:.0f}k"


def _percentage(share: float) -> str:
    return "<1" if share < 0.01 else f"{100 * share:.0f}"


def _draw_cells(
    ax: Axes, values: FloatArray, norm: Normalize, write: Callable[[float], str]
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
    cell_points = 72 * cell_inches(ax, len(values))
    write_in_cells(
        ax,
        np.c_[columns, rows],
        [write(value) for value in filled],
        ["white" if shade > _NEEDS_WHITE_TEXT else canvas.INK for shade in norm(filled)],
        size=float(np.interp(cell_points, [10, 20, 45], [6, 8, 11])) / max(cell_points, 10),
    )
    return mesh


def _draw_scale(ax: Axes, mesh: QuadMesh, ticks: Sequence[float], labels: list[str]) -> None:
    inch = 1 / cell_inches(ax, 1)
    height = min(1, 4 * inch)
    box = ax.inset_axes((1 + 0.15 * inch, 1 - height, 0.12 * inch, height))
    canvas.figure_of(ax).colorbar(mesh, cax=box)
    canvas.set_ticks(box.yaxis, ticks, labels)
    box.spines[:].set_visible(False)
    box.tick_params(color=canvas.FAINT, length=2, direction="out")


def draw_rules(ax: Axes, digest: Digest) -> None:
    """Rule the cells, set the classes apart from what follows them, and void the last corner."""
    cells = len(digest.counts)
    inner = np.arange(1, cells) - 0.5
    colors = [canvas.GRID if edge < len(digest.classes) - 1 else canvas.FAINT for edge in inner]
    for draw in (ax.hlines, ax.vlines):
        draw(inner, -0.5, cells - 0.5, colors=colors, linewidths=0.6, linestyles="solid")
    corner = (cells - 1.5, cells - 1.5)
    ax.add_patch(Rectangle(corner, 1, 1, facecolor=canvas.GRID, linewidth=0))
