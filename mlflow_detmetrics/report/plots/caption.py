"""Fits a finished picture for MLflow's UI, which shows it without the name of its run."""

import io

from matplotlib.figure import Figure
from PIL import Image, ImageOps

from . import canvas
from .fonts import text_width

_DPI, _HEIGHT, _INDENT = 150, 0.26, 0.1
_CARD_SIDE, _CARD_SHOWN = 1000, 400


def captioned(png: bytes, caption: str) -> Image.Image:
    """The picture, under a line of text."""
    picture = Image.open(io.BytesIO(png))
    width = text_width(caption, canvas.SMALL_SIZE) + 2 * _INDENT
    figure = Figure((width, _HEIGHT), _DPI, facecolor="white")
    figure.set_layout_engine("none")
    style = canvas.plain(caption, canvas.SMALL_SIZE, canvas.MUTED)
    figure.text(_INDENT / width, 0.4, caption, va="center", **style)
    line = Image.open(io.BytesIO(canvas.to_png(figure)))
    size = max(picture.width, line.width), line.height + picture.height
    whole = Image.new("RGB", size, "white")
    whole.paste(line)
    whole.paste(picture, (0, line.height))
    return whole


def for_card(picture: Image.Image) -> Image.Image:
    """A small copy at the top of a white square, which fits a card of up to 520 pixels.

    A slider's card centres its picture in a square as wide as itself, and shows the top 208 pixels.
    """
    small = ImageOps.contain(picture, (_CARD_SIDE, _CARD_SHOWN), Image.Resampling.LANCZOS)
    square = Image.new("RGB", (_CARD_SIDE, _CARD_SIDE), "white")
    square.paste(small, ((_CARD_SIDE - small.width) // 2, 0))
    return square
