"""Find installed fonts that can draw a piece of text."""

import unicodedata
from contextlib import suppress
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.font_manager import (
    FontEntry,
    FontProperties,
    findSystemFonts,
    fontManager,
    ttfFontProperty,
)
from matplotlib.ft2font import FT2Font
from matplotlib.textpath import text_to_path
from numpy.typing import NDArray

_BUNDLED_FONTS = Path(matplotlib.get_data_path(), "fonts")
_MAIN_FAMILY = "DejaVu Sans"
_MAIN_FILE = str(_BUNDLED_FONTS / "ttf" / "DejaVuSans.ttf")
# These claim characters for which matplotlib would draw a placeholder box, or nothing.
_UNUSABLE_FAMILIES = ("lastresort", "adobeblank", "notdef", "coloremoji")
_UNREADABLE_FONT = (OSError, RuntimeError, ValueError)
# Earlier versions would draw Arabic and Hebrew backwards.
_WRITES_RIGHT_TO_LEFT = matplotlib.__version_info__ >= (3, 11)


class _Font(FontProperties):
    """Also finds the families that matplotlib lacks, without adding them to the user's list."""

    def get_file(self) -> str | None:
        family = self.get_family()[0]  # matplotlib asks for one family at a time.
        new = None if family == _MAIN_FAMILY else _new_fonts().get(family)
        return new.fname if new else None

    def __copy__(self) -> "_Font":
        vars(copy := _Font()).update(vars(self))
        return copy


def can_draw(text: str) -> bool:
    """Whether every character of `text` can be drawn, in some installed font."""
    return all(map(_family_with, text))


def font_for(text: str, size: float) -> FontProperties:
    """The main font at `size` points, backed by those that have the rest of `text`."""
    families = dict.fromkeys([_MAIN_FAMILY, *filter(None, map(_family_with, text))])
    return _Font(
        family=list(families),
        style="normal",
        variant="normal",
        weight=400,
        stretch="normal",
        size=size,
    )


def text_width(text: str, size: float) -> float:
    """The width in inches of one line of `text` at `size` points."""
    points, _, _ = text_to_path.get_text_width_height_descent(text, font_for(text, size), False)
    return points / 72


@cache
def _family_with(character: str) -> str | None:
    if unicodedata.bidirectional(character) in ("R", "AL") and not _WRITES_RIGHT_TO_LEFT:
        return None
    code = ord(character)
    if character.isascii() or code in _code_points(_MAIN_FILE):
        return _MAIN_FAMILY
    return next((font.name for font in _fallbacks() if code in _code_points(font.fname)), None)


@cache
def _code_points(file: str) -> NDArray[np.int32]:
    with suppress(*_UNREADABLE_FONT):
        return np.fromiter(FT2Font(file).get_charmap(), np.int32)
    return np.empty(0, np.int32)


@cache
def _fallbacks() -> list[FontEntry]:
    """One face of each usable font file, those that look most like the main font first."""
    first_faces = {font.fname: font for font in reversed(fontManager.ttflist)}
    return sorted(
        filter(_is_usable, [*first_faces.values(), *_new_fonts().values()]),
        key=lambda font: ("Sans" not in font.name, "Mono" in font.name, font.name),
    )


@cache
def _new_fonts() -> dict[str, FontEntry]:
    """By family, those installed since matplotlib built its list, which it never refreshes."""
    files, families = ({getattr(f, key) for f in fontManager.ttflist} for key in ("fname", "name"))
    fonts = []
    for file in sorted(set(findSystemFonts()) - files):
        with suppress(*_UNREADABLE_FONT):
            fonts.append(ttfFontProperty(FT2Font(file)))
    usable = (font for font in fonts if _is_usable(font) and font.name not in families)
    return {font.name: font for font in sorted(usable, key=lambda font: font.weight == 400)}


def _is_usable(font: FontEntry) -> bool:
    name = font.name.replace(" ", "").lower()
    return (
        font.style == "normal"
        and font.weight in (300, 400, 500, "normal")
        # Matplotlib's other fonts are for mathematics; some put symbols in the place of letters.
        and not Path(font.fname).is_relative_to(_BUNDLED_FONTS)
        and not any(unusable in name for unusable in _UNUSABLE_FAMILIES)
    )
