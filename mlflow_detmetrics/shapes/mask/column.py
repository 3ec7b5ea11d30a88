"""Masks as a column. They stay compressed, and are never held as bitmaps."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array, FloatArray, IntArray, batches, prefix_sums
from ...arrays.threads import CHUNK_ROWS, thread_map
from .rle import MalformedRunsError, Runs, decode

_CHARACTERS_PER_CHUNK = 10 * CHUNK_ROWS


class Texts(NamedTuple):
    """N of COCO's compressed run lengths, as stretches of one buffer."""

    buffer: Array  # numpy fills fresh memory in half the time that `bytes` takes.
    start: IntArray
    length: IntArray

    @classmethod
    def of(cls, blocks: Iterable[list[Any]]) -> "Texts":
        """Each block is of `str` or of `bytes`."""
        texts, lengths = [np.empty(0, np.uint8)], [np.empty(0, np.int64)]
        for block in blocks:
            is_bytes = bool(block) and isinstance(block[0], bytes)
            text = b"".join(block) if is_bytes else "".join(block).encode(errors="surrogatepass")
            texts.append(np.frombuffer(text, np.uint8))
            lengths.append(np.fromiter(map(len, block), np.int64, len(block)))
        length = np.concatenate(lengths)
        return cls(np.concatenate(texts), prefix_sums(length)[:-1], length)

    def take(self, rows: IntArray, axis: int = -1) -> "Texts":
        return Texts(self.buffer, self.start.take(rows), self.length.take(rows))

    def tolist(self) -> list[bytes]:
        return list(map(bytes, self.views()))

    def views(self) -> Iterator[memoryview]:
        stretches = map(slice, self.start.tolist(), (self.start + self.length).tolist())
        return map(self.buffer.data.__getitem__, stretches)


@dataclass(frozen=True, eq=False)
class Masks:
    """N masks.

    Attributes:
        size: `(2, N)` height and width.
        area: `(N,)` in pixels.
        boxes: `(4, N)` the box around each.
    """

    counts: Texts
    size: IntArray
    area: FloatArray
    boxes: FloatArray

    @classmethod
    def of(cls, counts: Texts, size: IntArray) -> "Masks":
        """Check and measure masks, whose `counts` come straight from `Texts.of`.

        Raises `MalformedRunsError` with the row at fault.
        """
        offsets, measures = prefix_sums(counts.length), np.zeros((5, len(counts.length)))

        def measure(rows: slice) -> None:
            text = counts.buffer.data[offsets[rows.start] : offsets[rows.stop]]
            try:
                runs = decode(text, counts.length[rows], size[0, rows] * size[1, rows])
            except MalformedRunsError as error:
                raise MalformedRunsError(rows.start + error.args[0]) from None
            _measure(runs, size[0, rows], out=measures[:, rows])

        thread_map(measure, batches(offsets, _CHARACTERS_PER_CHUNK), offsets[-1])
        return cls(counts, size, measures[0], measures[1:])

    def take(self, rows: IntArray) -> "Masks":
        return Masks(*(column.take(rows, axis=-1) for column in vars(self).values()))

    def runs(self, rows: IntArray) -> Runs:
        counts, pixels = self.counts.take(rows), self.size.take(rows, axis=1).prod(axis=0)
        return decode(b"".join(counts.views()), counts.length, pixels)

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
        return batches(prefix_sums(self.counts.length.take(rows)), _CHARACTERS_PER_CHUNK)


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
