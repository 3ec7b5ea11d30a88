"""Takes boxes, poses and masks from a resized and padded canvas back to the original image."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array, BoolArray, FloatArray
from .bitmaps import encode_window
from .tensors import to_numpy


class Letterbox(NamedTuple):
    """How an image lies on the canvas. Each pair is along x, then along y.

    Attributes:
        image, canvas: Their sizes.
        gain: Pixels of the canvas per pixel of the image.
        margin: The padding before the image, in pixels of the canvas.
    """

    image: tuple[int, int]
    canvas: tuple[int, int]
    gain: tuple[float, float]
    margin: tuple[float, float]

    @classmethod
    def centred(cls, image: tuple[int, int], canvas: tuple[int, int]) -> "Letterbox":
        """An image that was scaled to fit the canvas, to whole pixels, and put in its middle."""
        scale = np.divide(canvas, image).min()
        fitted = np.maximum(np.multiply(image, scale).round(), 1)
        return cls(image, canvas, tuple(fitted / image), tuple((canvas - fitted) // 2))

    def points(self, points: Any) -> FloatArray:
        """`(..., 2)`, clipped to the image."""
        return ((to_numpy(points) - self.margin) / self.gain).clip(0, self.image)

    def masks(self, masks: Any) -> Iterator[dict[str, Any]]:
        """Run lengths, from `(N, H, W)` bitmaps that cover the canvas at any resolution.

        They are interpolated linearly and cut at one half, each only where it is not empty.
        """
        bitmaps = to_numpy(masks)
        across, down = self._taps(0, bitmaps.shape[2]), self._taps(1, bitmaps.shape[1])
        for bitmap in bitmaps:
            columns, rows = across.reaching(bitmap.any(axis=0)), down.reaching(bitmap.any(axis=1))
            window = down.blend(across.blend(bitmap.T, columns).T, rows) > 0.5
            yield encode_window(window, (rows.start, columns.start), self.image[::-1])

    def _taps(self, axis: int, cells: int) -> "_Taps":
        on_canvas = (np.arange(self.image[axis]) + 0.5) * self.gain[axis] + self.margin[axis]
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
