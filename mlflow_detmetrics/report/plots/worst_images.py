"""The worst images as tiles, all on one pair of axes, which draws far faster than one each."""

import io
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from ...analysis.review import Exhibit, Review
from ...data.arrays import FloatArray
from ...data.catalog import Classes
from ...errors import counted
from . import canvas
from .fonts import text_width
from .names import picture_name, picture_names

# Colour, line style and width, by kind of mark.
_PENS = {
    "found": (canvas.BLUE, "--", 0.7),
    "hit": (canvas.GREEN, "-", 0.9),
    "missed": (canvas.ORANGE, "--", 1.3),
    "false alarm": (canvas.RED, "-", 1.3),
}
_LEGEND = "truth, found", "hit", "truth, missed", "false alarm"
_COLUMNS = 4
_FRAME = np.array([2.6, 1.95])  # In inches, which are also the axes' units.
_CAPTION, _GAP = 0.38, 0.12
_CAPTION_COLUMNS = 38
_MOST_LABELS, _LABEL_SIZE = 3, 6.5


def draw_worst_images(review: Review, *, ax: Axes | None = None) -> Figure:
    exhibits, remarks = review.exhibits, _remarks(review)
    pitch = _FRAME + np.array([_GAP, _CAPTION + _GAP])
    width, height = pitch * (
        np.clip(len(exhibits), 2, _COLUMNS),
        ceil(len(exhibits) / _COLUMNS) or 1,
    )
    margins = canvas.legend_margins(_LEGEND)._replace(
        left=0.25, bottom=0.1, top=canvas.top_margin(remarks)
    )
    ax = ax or canvas.new_axes(width, height, margins)
    subtitle = "\n".join([canvas.conditions(review.point), *remarks])
    canvas.add_titles(ax, "The images with the most mistakes", subtitle, x="", y="")
    for at, exhibit in enumerate(exhibits):
        corner = pitch * (at % _COLUMNS, at // _COLUMNS) + (0, _CAPTION)
        _draw_tile(ax, exhibit, corner, review.result.truth.classes)
    if exhibits:
        pens = [Line2D([], [], c=color, ls=style, lw=1.5) for color, style, _ in _PENS.values()]
        canvas.add_legend(ax, pens, _LEGEND)
    else:
        canvas.add_note(ax, "No image has a mistake")
    ax.set(xlim=(0, width), ylim=(height, 0), aspect="equal", xticks=[], yticks=[], frame_on=False)
    return canvas.figure_of(ax)


def _remarks(review: Review) -> list[str]:
    remarks = []
    if review.result.protocol.iou_type != "bbox":
        remarks.append("Masks and poses are drawn as their boxes")
    if review.missing_photos:
        remarks.append(f"{counted(review.missing_photos, 'photo')} missing or unreadable")
    return remarks


def _draw_tile(ax: Axes, exhibit: Exhibit, corner: FloatArray, classes: Classes) -> None:
    scale = (_FRAME / exhibit.size).min()
    (left, top), (right, bottom) = corner, corner + scale * np.array(exhibit.size)
    if exhibit.jpeg:
        photo = Image.open(io.BytesIO(exhibit.jpeg))
        ax.imshow(photo, extent=(left, right, bottom, top), origin="upper")
    else:
        ax.fill([left, right, right, left], [top, top, bottom, bottom], color="#f1f3f6", zorder=0)
    counts = "hits {TP:,}, false alarms {FP:,}, missed {FN:,}".format_map(exhibit.counts)
    caption = f"{picture_name(exhibit.name, 'unnamed', columns=_CAPTION_COLUMNS)}\n{counts}"
    ax.text(left, top - 0.04, caption, va="bottom", **canvas.plain(caption, 8))

    boxes = np.array([mark.box for mark in exhibit.marks])
    outline = boxes[:, None, :2] + boxes[:, None, 2:] * [(0, 0), (1, 0), (1, 1), (0, 1)]
    outline = corner + scale * outline.clip(0, exhibit.size)
    colors, styles, widths = zip(*(_PENS[mark.kind] for mark in exhibit.marks), strict=True)
    ax.add_collection(
        PolyCollection(list(outline), fc="none", ec=colors, ls=list(styles), lw=widths),
        autolim=False,
    )

    mistakes = [
        at for at, mark in enumerate(exhibit.marks) if mark.kind in ("missed", "false alarm")
    ]
    edge = left + _FRAME[0]  # Beyond it, a label would seem to belong to the next tile.
    for at in sorted(mistakes, key=lambda at: -boxes[at, 2:].prod())[:_MOST_LABELS]:
        (name,) = picture_names(classes, [exhibit.marks[at].label])
        plate = {"facecolor": colors[at], "linewidth": 0, "pad": 1}
        x, y = outline[at, 0]
        overhangs = x + text_width(name, _LABEL_SIZE) > edge
        x, side = (edge, "right") if overhangs else (x, "left")
        style = canvas.plain(name, _LABEL_SIZE, "white")
        ax.text(x, y, name, ha=side, va="top", bbox=plate, **style)
