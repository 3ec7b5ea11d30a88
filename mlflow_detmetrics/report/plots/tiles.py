"""Images with their shapes, all on one pair of axes, which draws far faster than one each."""

import io
from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from ...analysis.images import MOST_MARKS
from ...analysis.outcomes import FALSE_ALARM, HIT, MISSED, NONE, WRONG_CLASS, Outcomes
from ...arrays import FloatArray, IntArray
from ...data import Instances
from ...scoring.result import Result
from ..thumbnails import Thumbnail
from . import canvas
from .fonts import text_width
from .names import picture_name, picture_names


class _Pen(NamedTuple):
    color: str
    linestyle: Any
    linewidth: float


# Each has its own line, so that they can be told apart without colour.
_PENS = {
    "paired object": _Pen("#56b4e9", "-", 0.5),
    "hit": _Pen(canvas.GREEN, "-", 1.2),
    "missed": _Pen(canvas.ORANGE, (0, (4, 2)), 1.3),
    "false alarm": _Pen(canvas.RED, (0, (1, 1)), 1.5),
    "wrong class": _Pen("#9656c9", (0, (5, 1.2, 1, 1.2)), 1.4),
}
_COLUMNS = 4
_FRAME = np.array([2.6, 1.95])  # In inches, which are also the axes' units.
_CAPTION, _GAP = 0.38, 0.12
_CAPTION_COLUMNS = 38
_MOST_LABELS, _LABEL_SIZE, _LABEL_ROOM = 3, 6.5, (0.8, 0.13)
_DETAIL = 100


class Tile(NamedTuple):
    """One image of one result, with its `outcomes`. `frame` is its width and height."""

    name: str
    result: Result
    outcomes: Outcomes
    frame: FloatArray
    photo: Thumbnail | None


def draw_tiles(tiles: Sequence[Tile], title: str, remarks: list[str], ax: Axes | None) -> Figure:
    pitch = _FRAME + np.array([_GAP, _CAPTION + _GAP])
    width, height = pitch * (np.clip(len(tiles), 2, _COLUMNS), ceil(len(tiles) / _COLUMNS) or 1)
    right, top = canvas.legend_margins(_PENS).right, canvas.top_margin(remarks[1:])
    ax = ax or canvas.new_axes(width, height, canvas.Margins(0.25, right, 0.1, top))
    canvas.add_titles(ax, title, "\n".join(remarks), x="", y="")
    for at, tile in enumerate(tiles):
        _draw_tile(ax, tile, pitch * (at % _COLUMNS, at // _COLUMNS) + (0, _CAPTION))
    if tiles:
        canvas.add_legend(ax, [Line2D([], [], **pen._asdict()) for pen in _PENS.values()], [*_PENS])
    else:
        canvas.add_note(ax, "No image to show")
    ax.set(xlim=(0, width), ylim=(height, 0), aspect="equal", xticks=[], yticks=[], frame_on=False)
    return canvas.figure_of(ax)


def _draw_tile(ax: Axes, tile: Tile, corner: FloatArray) -> None:
    scale = (_FRAME / tile.frame).min()
    (left, top), (right, bottom) = corner, corner + scale * tile.frame
    if tile.photo:
        photo = Image.open(io.BytesIO(tile.photo.jpeg))
        ax.imshow(photo, extent=(left, right, bottom, top), origin="upper")
    else:
        ax.fill([left, right, right, left], [top, top, bottom, bottom], color="#f1f3f6", zorder=0)
    counts = np.bincount(tile.outcomes.kind, minlength=4).tolist()
    tally = "hits {:,}, wrong class {:,}, false alarms {:,}, missed {:,}".format(*counts)
    name = picture_name(tile.name, "unnamed", columns=_CAPTION_COLUMNS)
    ax.text(left, top - 0.04, f"{name}\n{tally}", va="bottom", **canvas.plain(name, 7))

    labels = []
    for kind, side, rows in _layers(tile):
        pen, outlines = _PENS[kind], tile.result.protocol.shape.outlines(side, rows, _DETAIL)
        points = corner + scale * outlines.points.clip(0, tile.frame)
        lines = [line for _, line in outlines._replace(points=points).lines()]
        ax.add_collection(LineCollection(lines, **pen._asdict()), autolim=False)
        if dots := [line[0] for line in lines if len(line) == 1]:
            x, y = np.transpose(dots)
            ax.scatter(x, y, s=3 * pen.linewidth, c=pen.color, linewidths=0)
        for row in rows if kind not in ("paired object", "hit") else ():
            place = corner + scale * side.boxes[:2, row].clip(0, tile.frame)
            labels.append((side.boxes[2:, row].prod(), int(side.label[row]), place, pen.color))
    taken: list[FloatArray] = []
    for _, label, place, color in sorted(labels, key=lambda each: -each[0]):
        if len(taken) < _MOST_LABELS and all(
            (abs(place - each) > _LABEL_ROOM).any() for each in taken
        ):
            (name,) = picture_names(tile.result.truth.classes, [label])
            _draw_label(ax, name, place, color, corner)
            taken.append(place)


def _layers(tile: Tile) -> Iterator[tuple[str, Instances, IntArray]]:
    """For each pen that has any, the rows to draw. Of many detections, the surest."""
    outcomes, truth, found = tile.outcomes, tile.result.truth, tile.result.predictions
    chosen = {
        "paired object": (outcomes.object != NONE) & (outcomes.kind != MISSED),
        "hit": outcomes.kind == HIT,
        "missed": outcomes.kind == MISSED,
        "false alarm": outcomes.kind == FALSE_ALARM,
        "wrong class": outcomes.kind == WRONG_CLASS,
    }
    for kind, flags in chosen.items():
        if flags.any() and kind in ("paired object", "missed"):
            yield kind, truth, outcomes.object[flags][:MOST_MARKS]
        elif len(rows := outcomes.detection[flags]):
            yield kind, found, rows[np.argsort(-found.scores[rows])[:MOST_MARKS]]


def _draw_label(ax: Axes, name: str, place: FloatArray, color: str, corner: FloatArray) -> None:
    """Above its box, so that it hides no small object, and never over the next tile."""
    (x, y), edge = place, corner[0] + _FRAME[0]
    x, across = (edge, "right") if x + text_width(name, _LABEL_SIZE) > edge else (x, "left")
    down = "bottom" if y - corner[1] > _LABEL_ROOM[1] else "top"
    plate = {"facecolor": color, "linewidth": 0, "pad": 1}
    ax.text(x, y, name, ha=across, va=down, bbox=plate, **canvas.plain(name, _LABEL_SIZE, "white"))
