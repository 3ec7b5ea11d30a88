"""Write in the cells of a matrix with one artist, where thousands of `Text`s would take seconds."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D, AffineDeltaTransform
from numpy.typing import ArrayLike

from .fonts import font_for

# In ems. The font's digits are all of one width.
_DIGIT_WIDTH = 0.636
_DIGIT_HEIGHT = 0.73
_WIDEST_TEXT_IN_CELLS = 0.9


def write_in_cells(
    ax: Axes, centres: ArrayLike, texts: Sequence[str], colors: Sequence[str], *, size: float
) -> None:
    """Centre numbers on unit cells whose rows run downwards, shrinking those that would not fit.

    `size` is the font size as a share of a cell's side, so the numbers scale with the axes.
    """
    outlines = {text: _outline(text, size) for text in set(texts)}
    numbers = PathCollection(
        [outlines[text] for text in texts],
        offsets=centres,
        offset_transform=ax.transData,
        transform=AffineDeltaTransform(ax.transData),  # type: ignore[arg-type]
        facecolors=colors,
        linewidths=0,
        antialiaseds=True,
        snap=False,
    )
    ax.add_collection(numbers, autolim=False)


def _outline(text: str, size: float) -> Path:
    glyphs = [
        _glyph(character).transformed(Affine2D().translate(place * _DIGIT_WIDTH, 0))
        for place, character in enumerate(text)
    ]
    width = len(text) * _DIGIT_WIDTH
    scale = min(size, _WIDEST_TEXT_IN_CELLS / width)
    centred = Affine2D().translate(-width / 2, -_DIGIT_HEIGHT / 2).scale(scale, -scale)
    return Path.make_compound_path(*glyphs).transformed(centred)


@cache
def _glyph(character: str) -> Path:
    """The outline of `character`, one em high, ending where a digit would."""
    outline = TextPath((0, 0), character, prop=font_for(character, 1))
    overhang = max(0, np.asarray(outline.vertices)[:, 0].max() - _DIGIT_WIDTH)
    return outline.transformed(Affine2D().translate(-overhang, 0))
