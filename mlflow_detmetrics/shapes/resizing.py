"""Takes shapes from the canvas that a model saw back to the original image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, FloatArray
from ..arrays.tensors import to_numpy
from .mask.bitmaps import encode_bitmaps
from .mask.rle import Size

Pair = Sequence[float] | Array  # Along x, then along y.


@dataclass(frozen=True)
class Resize:
    """An `original` image that was stretched to `size`, and perhaps padded to its right and below.

    For shapes that are fractions of the image, `size` is 1 by 1.
    """

    original: Pair
    size: Pair

    @cached_property
    def gain(self) -> FloatArray:
        """Pixels of the original per unit of the canvas."""
        return np.divide(self.original, self.size)

    def points(self, points: Any) -> FloatArray:
        """`(..., 2)`."""
        return self.unclipped(points)

    def unclipped(self, points: Any) -> FloatArray:
        return to_numpy(points) * self.gain

    def areas(self, areas: Any) -> FloatArray:
        return to_numpy(areas) * self.gain.prod()

    def masks(self, masks: Any) -> Iterator[Any]:
        """Run lengths, from bitmaps. They are made only if they are asked for."""
        yield from encode_bitmaps(masks, self._centres)

    def _centres(self, axis: int, cells: Size) -> FloatArray:
        """By nearest neighbour. What lies beyond `size` is padding."""
        given = cells[::-1]
        is_original = np.array_equal(given, self.original)
        is_padded = not is_original and np.less_equal(self.size, given).all()
        return np.floor(self._spread(axis, (self.size if is_padded else given)[axis]))

    def _spread(self, axis: int, length: float) -> FloatArray:
        """The centres of the original's pixels, once it is stretched to this `length`."""
        return (np.arange(self.original[axis]) + 0.5) * length / self.original[axis]


@dataclass(frozen=True)
class Letterbox(Resize):
    """An image with a `margin` before it on its `canvas`. It is undone as Ultralytics does that."""

    canvas: Pair
    margin: Pair

    @classmethod
    def centred(cls, original: Pair, canvas: Pair) -> "Letterbox":
        """An image that was scaled to fit the canvas, to whole pixels, and put in its middle."""
        size = np.maximum(np.multiply(original, np.divide(canvas, original).min()).round(), 1)
        return cls(original, size, canvas, (canvas - size) // 2)

    def points(self, points: Any) -> FloatArray:
        """They are clipped to the image."""
        return self.unclipped(points).clip(0, self.original)

    def unclipped(self, points: Any) -> FloatArray:
        return super().unclipped(to_numpy(points) - self.margin)

    def _centres(self, axis: int, cells: Size) -> FloatArray:
        """Bitmaps cover the canvas at any resolution, and are interpolated."""
        on_canvas = self._spread(axis, self.size[axis]) + self.margin[axis]
        return on_canvas * cells[::-1][axis] / self.canvas[axis] - 0.5
