"""The worst images as tiles, all on one pair of axes, which draws far faster than one each."""

import io
import os
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from ...arguments import checks_arguments
from ...arrays import FloatArray
from ...data import Classes
from ...errors import counted
from ...inputs.files.photos import checked_folder
from ...scoring.result import Result
from ..review import Review, ShownImage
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


@checks_arguments
def plot_worst_images(
    result: Result,
    *,
    photos: str | os.PathLike[str] | None = None,
    score_threshold: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Return a matplotlib figure of the images of a `result` that have the most mistakes.

    Args:
        photos: The folder of the images. Without it, boxes are drawn on a blank canvas.
        score_threshold: By default, the one with the best F1.
        ax: Axes to draw on, in place of a new figure.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> dm.plot_worst_images(dm.evaluate(*dm.simulate())).savefig("worst.png")
    """
    folder = None if photos is None else checked_folder(photos)
    return draw_worst_images(Review(result, score_threshold, folder), ax=ax)


def draw_worst_images(review: Review, *, ax: Axes | None = None) -> Figure:
    shown_images, remarks = review.shown_images, _remarks(review)
    pitch = _FRAME + np.array([_GAP, _CAPTION + _GAP])
    columns, rows = np.clip(len(shown_images), 2, _COLUMNS), ceil(len(shown_images) / _COLUMNS) or 1
    width, height = pitch * (columns, rows)
    right = canvas.legend_margins(_LEGEND).right
    margins = canvas.Margins(left=0.25, right=right, bottom=0.1, top=canvas.top_margin(remarks))
    ax = ax or canvas.new_axes(width, height, margins)
    subtitle = "\n".join([canvas.conditions(review.point), *remarks])
    canvas.add_titles(ax, "The images with the most mistakes", subtitle, x="", y="")
    for at, shown in enumerate(shown_images):
        corner = pitch * (at % _COLUMNS, at // _COLUMNS) + (0, _CAPTION)
        _draw_tile(ax, shown, corner, review.result.truth.classes)
    if shown_images:
        pens = [Line2D([], [], c=color, ls=style, lw=1.5) for color, style, _ in _PENS.values()]
        canvas.add_legend(ax, pens, _LEGEND)
    else:
        canvas.add_note(ax, "No image has a mistake")
    ax.set(xlim=(0, width), ylim=(height, 0), aspect="equal", xticks=[], yticks=[], frame_on=False)
    return canvas.figure_of(ax)


def _remarks(review: Review) -> list[str]:
    remarks = []
    if not (shape := review.result.protocol.shape).scores_the_box:
        remarks.append(f"{shape.plural.capitalize()} are drawn as their boxes")
    if review.missing_photos:
        remarks.append(f"{counted(review.missing_photos, 'photo')} missing or unreadable")
    return remarks


def _draw_tile(ax: Axes, shown: ShownImage, corner: FloatArray, classes: Classes) -> None:
    scale = (_FRAME / shown.size).min()
    (left, top), (right, bottom) = corner, corner + scale * np.array(shown.size)
    if shown.jpeg:
        photo = Image.open(io.BytesIO(shown.jpeg))
        ax.imshow(photo, extent=(left, right, bottom, top), origin="upper")
    else:
        ax.fill([left, right, right, left], [top, top, bottom, bottom], color="#f1f3f6", zorder=0)
    counts = "hits {TP:,}, false alarms {FP:,}, missed {FN:,}".format_map(shown.counts)
    caption = f"{picture_name(shown.name, 'unnamed', columns=_CAPTION_COLUMNS)}\n{counts}"
    ax.text(left, top - 0.04, caption, va="bottom", **canvas.plain(caption, 8))

    boxes = np.array([mark.box for mark in shown.marks])
    outline = boxes[:, None, :2] + boxes[:, None, 2:] * [(0, 0), (1, 0), (1, 1), (0, 1)]
    outline = corner + scale * outline.clip(0, shown.size)
    colors, styles, widths = zip(*(_PENS[mark.kind] for mark in shown.marks), strict=True)
    outlines = PolyCollection(list(outline), fc="none", ec=colors, ls=list(styles), lw=widths)
    ax.add_collection(outlines, autolim=False)

    mistakes = [at for at, mark in enumerate(shown.marks) if mark.kind in ("missed", "false alarm")]
    edge = left + _FRAME[0]  # Beyond it, a label would seem to belong to the next tile.
    for at in sorted(mistakes, key=lambda at: -boxes[at, 2:].prod())[:_MOST_LABELS]:
        (name,) = picture_names(classes, [shown.marks[at].label])
        plate = {"facecolor": colors[at], "linewidth": 0, "pad": 1}
        x, y = outline[at, 0]
        overhangs = x + text_width(name, _LABEL_SIZE) > edge
        x, side = (edge, "right") if overhangs else (x, "left")
        style = canvas.plain(name, _LABEL_SIZE, "white")
        ax.text(x, y, name, ha=side, va="top", bbox=plate, **style)
