"""Fits a finished picture for MLflow's UI, which shows it without the name of its run."""

import io
from functools import lru_cache

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from . import canvas
from .fonts import text_width

_DPI, _HEIGHT, _INDENT = 150, 0.26, 0.1
_CARD_SIDE, _CARD_SHOWN = 1000, 400
_MOST_SHADES = 20_000  # Of a chart. A photo has more.
_EXACT_COLOURS = 8


def captioned(png: bytes, caption: str) -> Image.Image:
    """The picture, under a line of text."""
    picture, line = Image.open(io.BytesIO(png)), Image.open(io.BytesIO(_line(caption)))
    size = max(picture.width, line.width), line.height + picture.height
    whole = Image.new("RGB", size, "white")
    whole.paste(line)
    whole.paste(picture, (0, line.height))
    return whole


@lru_cache(maxsize=1)  # All pictures of a step have one caption.
def _line(caption: str) -> bytes:
    width = text_width(caption, canvas.SMALL_SIZE) + 2 * _INDENT
    figure = Figure((width, _HEIGHT), _DPI, facecolor="white")
    figure.set_layout_engine("none")
    style = canvas.plain(caption, canvas.SMALL_SIZE, canvas.MUTED)
    figure.text(_INDENT / width, 0.4, caption, va="center", **style)
    return canvas.to_png(figure)


def for_card(picture: Image.Image) -> Image.Image:
    """A small copy at the top of a white square, which fits a card of up to 520 pixels.

    A slider's card centres its picture in a square as wide as itself, and shows the top 208 pixels.
    """
    small = ImageOps.contain(picture, (_CARD_SIDE, _CARD_SHOWN), Image.Resampling.LANCZOS)
    square = Image.new("RGB", (_CARD_SIDE, _CARD_SIDE), "white")
    square.paste(small, ((_CARD_SIDE - small.width) // 2, 0))
    return square


def with_palette(picture: Image.Image) -> Image.Image:
    """A chart loses nothing that shows in 256 colours, and two thirds of its size. Photos would."""
    if (shades := picture.getcolors(_MOST_SHADES)) is None:
        return picture
    small = picture.quantize(
        256 - _EXACT_COLOURS, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE
    )
    entries = np.array(small)
    pixels = np.frombuffer(picture.tobytes("raw", "RGBX"), "<u4").reshape(entries.shape) & 0xFFFFFF
    palette = np.resize(small.getpalette() or (), (256, 3)).astype(np.uint8)
    # That merges near colours, such as the paper and a pale panel. So the commonest stay exact.
    for entry, (_, colour) in enumerate(sorted(shades)[-_EXACT_COLOURS:], 256 - _EXACT_COLOURS):
        palette[entry] = np.array(colour)
        np.putmask(entries, pixels == int.from_bytes(palette[entry].tobytes(), "little"), entry)
    exact = Image.fromarray(entries)
    exact.putpalette(palette.tobytes())
    return exact
