"""Masks as a column. They stay compressed, and are never held as bitmaps."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array, FloatArray, IntArray, batches, prefix_sums
from .rle import MalformedRunsError, Runs, decode
from .threads import CHUNK_ROWS, thread_map

_CHARACTERS_PER_CHUNK = 3 * CHUNK_ROWS


@dataclass(frozen=True, eq=False)
class Masks:
    """N masks.

    Attributes:
        counts: `(N,)` COCO's compressed run lengths, as text.
        characters: `(N,)` the length of each of those.
        size: `(2, N)` height and width.
        area: `(N,)` in pixels.
        boxes: `(4, N)` the box around each.
    """

    counts: Array
    characters: IntArray
    size: IntArray
    area: FloatArray
    boxes: FloatArray

    @classmethod
    def of(cls, counts: list[str], size: IntArray) -> "Masks":
        """Check and measure masks. Raises `MalformedRunsError` with the row at fault."""
        characters = np.fromiter(map(len, counts), np.int64, len(counts))
        measures = np.zeros((5, len(counts)))

        def measure(rows: slice) -> None:
            try:
                runs = decode(counts[rows], characters[rows], size[0, rows] * size[1, rows])
            except MalformedRunsError as error:
                raise MalformedRunsError(rows.start + error.args[0]) from None
            _measure(runs, size[0, rows], out=measures[:, rows])

        offsets = prefix_sums(characters)
        thread_map(measure, batches(offsets, _CHARACTERS_PER_CHUNK), offsets[-1])
        return cls(
            np.fromiter(counts, object, len(counts)), characters, size, measures[0], measures[1:]
        )

    def take(self, rows: IntArray, axis: int = -1) -> "Masks":
        return Masks(*(column.take(rows, axis) for column in vars(self).values()))

    def runs(self, rows: IntArray) -> Runs:
        pixels = self.size[0].take(rows) * self.size[1].take(rows)
        return decode(self.counts.take(rows).tolist(), self.characters.take(rows), pixels)

    def centroids(self) -> FloatArray:
        """`(2, N)` the mean x and y of each mask's pixels, and 0 where it has none."""
        sums, rows = np.zeros((2, len(self.area))), np.arange(len(self.area))
        for batch in self.in_batches(rows):
            runs = self.runs(rows[batch])
            owner = runs.per_run(rows[batch])
            start, stop = (_position_sums(ends, self.size[0].take(owner)) for ends in runs.edges.T)
            np.add.at(sums.T, owner, (stop - start).T)
        return sums / np.maximum(self.area, 1)

    def in_batches(self, rows: IntArray) -> list[slice]:
        """Slices of `rows` that are small enough to decode at once."""
        return batches(prefix_sums(self.characters.take(rows)), _CHARACTERS_PER_CHUNK)


def _position_sums(pixels: IntArray, height: IntArray) -> IntArray:
    """The sums of x and of y over a mask's first `pixels`. `(R,)`, `(R,)` -> `(2, R)`."""
    columns, rest = np.divmod(pixels, height)
    x = height * columns * (columns - 1) // 2 + columns * rest
    return np.stack([x, (columns * height * (height - 1) + rest * (rest - 1)) // 2])


def _measure(runs: Runs, heights: IntArray, out: FloatArray) -> None:
    """Write the area and the box of each mask that has runs. `out` is `(5, M)`."""
    filled = np.flatnonzero(np.diff(runs.offsets))
    first, last = runs.offsets.take(filled), runs.offsets.take(filled + 1) - 1
    start, stop = runs.edges.T
    lengths, height = stop - start, runs.per_run(heights.astype(np.int32))
    # Dividing floats takes vector instructions, and is exact for such small numbers.
    top = start - (start / height).astype(np.int32) * height

    height = heights.take(filled)
    left, right = start[first] // height, (stop[last] + height - 1) // height
    upper, lower = np.minimum.reduceat(top, first), np.maximum.reduceat(top + lengths, first)
    wraps = lower > height  # A run that goes on in the next column touches both edges.
    upper, lower = np.where(wraps, 0, upper), np.where(wraps, height, lower)
    area = np.add.reduceat(lengths, first, dtype=np.int32)
    out[:, filled] = area, left, upper, right - left, lower - upper
