"""Fits a finished picture for MLflow's UI, which shows it without the name of its run."""

import io

from matplotlib.figure import Figure
from PIL import Image, ImageOps

from . import canvas
from .fonts import text_width

_DPI, _HEIGHT, _INDENT = 150, 0.26, 0.1
_CARD_SHAPE = 1.6  # A slider's card cuts the bottom off a picture that is narrower than this.


def captioned(png: bytes, caption: str) -> Image.Image:
    """The picture, under a line of text."""
    picture = Image.open(io.BytesIO(png))
    width = text_width(caption, canvas.SMALL_SIZE) + 2 * _INDENT
    figure = Figure((width, _HEIGHT), _DPI, facecolor="white")
    figure.set_layout_engine("none")
    style = canvas.plain(caption, canvas.SMALL_SIZE, canvas.MUTED)
    figure.text(_INDENT / width, 0.4, caption, va="center", **style)
    line = Image.open(io.BytesIO(canvas.to_png(figure)))
    whole = Image.new(
        "RGB", (max(picture.width, line.width), line.height + picture.height), "white"
    )
    whole.paste(line)
    whole.paste(picture, (0, line.height))
    return whole


def widened(picture: Image.Image) -> Image.Image:
    """The picture, with white on both sides if it is too tall for a slider's card."""
    margin = max(round(picture.height * _CARD_SHAPE) - picture.width, 0)
    return ImageOps.expand(picture, (margin // 2, 0, margin - margin // 2, 0), "white")
