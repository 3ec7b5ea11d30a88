"""What all pictures share: the figure, colours, axes, text and legend, and PNG output."""

import io
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from ...analysis.operating_point import OperatingPoint
from .fonts import font_for, text_width

INK = "#1f2933"
MUTED = "#616e7c"
FAINT = "#9aa5b1"
GRID = "#e6e9ed"
BLUE = "#1450c8"
ORANGE = "#e08a00"
GREEN = "#009e73"
RED = "#d1352b"
# For the lines drawn beside a blue one.
PALETTE = (
    ORANGE, GREEN, RED, "#9656c9", "#45b5e0",
    "#8c5a3c", "#ee7fbf", "#a3ad1f", "#3e4c59", FAINT,
)  # fmt: skip

TITLE_SIZE = 12.0
LABEL_SIZE = 10.0
SMALL_SIZE = 8.5
_DPI = 150


class Margins(NamedTuple):
    """The room around the axes, in inches."""

    left: float = 0.7
    right: float = 0.25
    bottom: float = 0.6
    top: float = 0.65


class _Picture(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return to_png(self)


def new_axes(width: float, height: float, margins: Margins) -> Axes:
    """Axes of this size in inches, on a figure of their own.

    Fixed margins take the place of a layout engine, which would draw everything several times.
    """
    across = margins.left + width + margins.right
    up = margins.bottom + height + margins.top
    figure = _Picture(figsize=(across, up), dpi=_DPI, facecolor="white")
    figure.set_layout_engine("none")
    return figure.add_axes(
        (margins.left / across, margins.bottom / up, width / across, height / up), facecolor="white"
    )


def figure_of(ax: Axes) -> Figure:
    """The whole figure, even where `ax` is in a subfigure."""
    return cast(Figure, ax.figure).figure


def to_png(figure: Figure) -> bytes:
    """The figure as a PNG file, at its own size and resolution whatever `savefig.*` says."""
    own_canvas = figure.canvas
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    pixels = np.asarray(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
    figure.set_canvas(own_canvas)
    file = io.BytesIO()
    Image.fromarray(pixels).convert("RGB").save(file, "PNG", compress_level=3)
    return file.getvalue()


def plain(text: str = "", size: float = LABEL_SIZE, color: str = INK) -> dict[str, Any]:
    """`Text` properties that draw `text` as it is written, never as TeX or mathtext."""
    font = font_for(text, size)
    return {"fontproperties": font, "color": color, "usetex": False, "parse_math": False}


def add_titles(ax: Axes, title: str, subtitle: str, *, x: str, y: str) -> None:
    """Title the axes and label both directions. The subtitle may have several lines."""
    pad = 11 + 1.3 * SMALL_SIZE * len(subtitle.splitlines())
    ax.set_title(title, loc="left", y=1, pad=pad, **plain(title, TITLE_SIZE))
    ax.annotate(
        subtitle,
        (0, 1),
        xycoords="axes fraction",
        xytext=(0, 6),
        textcoords="offset points",
        va="bottom",
        **plain(subtitle, SMALL_SIZE, MUTED),
    )
    ax.set_xlabel(x, labelpad=6, **plain(x))
    ax.set_ylabel(y, labelpad=6, **plain(y))


def conditions(point: OperatingPoint) -> str:
    """A subtitle that says which detections were kept, and what makes a match."""
    return f"{point.kept}; a match needs an overlap ≥ {point.iou:.3g}"


def add_note(ax: Axes, note: str) -> None:
    """Say, in the middle of empty axes, why they are empty."""
    style = plain(note, color=MUTED)
    ax.text(0.5, 0.5, note, transform=ax.transAxes, ha="center", va="center", **style)


def set_ticks(
    axis: Axis, positions: Iterable[float], labels: Sequence[str], size: float = SMALL_SIZE
) -> None:
    """Fix the ticks of `axis`, with plain-text labels."""
    axis.set_ticks([], minor=True)
    for tick, label in zip(axis.set_ticks(list(positions), labels), labels, strict=True):
        tick.label1.update(plain(label, size))
        tick.label2.update(plain(label, size))


def set_unit_range(axis: Axis) -> None:
    """Make `axis` run from 0 to 1, with room for a thick line along either end."""
    positions = np.linspace(0, 1, 6)
    set_ticks(axis, positions, [f"{position:.1f}" for position in positions])
    axis.axes.set(**{f"{axis.axis_name}lim": (-0.012, 1.012)})  # type: ignore[attr-defined]


def style_chart(ax: Axes) -> None:
    """Give `ax` two quiet spines and a faint grid."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set(visible=True, color=FAINT, linewidth=0.8)
    ax.tick_params(color=FAINT, length=3, width=0.8, direction="out", top=False, right=False)
    ax.grid(True, color=GRID, linewidth=0.6, linestyle="-")
    ax.set_axisbelow(True)


def top_margin(remarks: Sequence[str]) -> float:
    """Room for a title, and a subtitle that has these further lines."""
    return Margins().top + 0.155 * len(remarks)


def legend_margins(labels: Iterable[str]) -> Margins:
    """Margins with room on the right for a legend of these labels."""
    return Margins(right=0.75 + max((text_width(text, SMALL_SIZE) for text in labels), default=0))


def add_legend(
    ax: Axes, handles: Sequence[Artist], labels: Sequence[str], *, inside: bool = False
) -> None:
    """Put a legend beside a picture of our own, or inside the axes that a caller has laid out."""
    beside = isinstance(ax.figure, _Picture) and not inside
    legend = ax.legend(
        handles,
        # The text is set afterwards: older matplotlib drops a label that starts with "_".
        [" "] * len(labels),
        loc="upper left" if beside else "lower left",
        bbox_to_anchor=(1.02, 1) if beside else None,
        prop=font_for("", SMALL_SIZE),
        frameon=not beside,
        facecolor="white",
        edgecolor=GRID,
        borderaxespad=0 if beside else 0.6,
        borderpad=0.4,
        handlelength=2,
        handletextpad=0.7,
        labelspacing=0.5,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **plain(label, SMALL_SIZE))
