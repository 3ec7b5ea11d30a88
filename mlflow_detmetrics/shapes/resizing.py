"""Takes shapes from the canvas that a model saw back to the original image."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, BoolArray, FloatArray
from ..arrays.tensors import to_numpy
from .mask.bitmaps import encode_window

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
        """One at a time, by nearest neighbour. What lies beyond `size` is padding."""
        for mask in masks:
            given = self.original if isinstance(mask, Mapping) else np.shape(mask)[:-3:-1]
            if np.array_equal(given, self.original):
                yield mask
                continue
            filled = self if np.less_equal(self.size, given).all() else Resize(self.original, given)
            columns, rows = (filled._pixel_centres(axis).astype(int) for axis in (0, 1))
            yield to_numpy(mask).take(columns, axis=-1).take(rows, axis=-2)

    def _pixel_centres(self, axis: int) -> FloatArray:
        """Where the original's pixels lie in the resized image."""
        return (np.arange(self.original[axis]) + 0.5) * self.size[axis] / self.original[axis]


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

    def masks(self, masks: Any) -> Iterator[Any]:
        """Run lengths, from `(N, H, W)` bitmaps that cover the canvas at any resolution.

        They are interpolated linearly and cut at one half, each only where it is not empty.
        """
        bitmaps, (width, height) = to_numpy(masks), map(int, self.original)
        across, down = self._taps(0, bitmaps.shape[2]), self._taps(1, bitmaps.shape[1])
        for bitmap in bitmaps:
            columns, rows = across.reaching(bitmap.any(axis=0)), down.reaching(bitmap.any(axis=1))
            window = down.blend(across.blend(bitmap.T, columns).T, rows) > 0.5
            yield encode_window(window, (rows.start, columns.start), (height, width))

    def _taps(self, axis: int, cells: int) -> "_Taps":
        on_canvas = self._pixel_centres(axis) + self.margin[axis]
        position = (on_canvas * cells / self.canvas[axis] - 0.5).clip(0, cells - 1)
        before, after = np.floor(position).astype(int), np.ceil(position).astype(int)
        return _Taps(before, after, (position - before).astype(np.float32))


class _Taps(NamedTuple):
    """For each pixel along one axis of the image, the two cells of a mask that it lies between."""

    before: Array
    after: Array
    share_of_after: Array

    def reaching(self, filled: BoolArray) -> slice:
        """The pixels that draw on the span of the `filled` cells."""
        if not len(cells := np.flatnonzero(filled)):
            return slice(0, 0)
        return slice(self.after.searchsorted(cells[0]), self.before.searchsorted(cells[-1] + 1))

    def blend(self, cells: Array, pixels: slice) -> Array:
        """Interpolate along the first axis."""
        before, after = cells[self.before[pixels]], cells[self.after[pixels]]
        blended = np.subtract(after, before, dtype=np.float32)
        blended *= self.share_of_after[pixels, None]
        blended += before
        return blended
