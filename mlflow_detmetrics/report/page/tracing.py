"""The outlines of masks and poses for the page, as many as it has room for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import IntArray
from ...data import Instances
from ...shapes import Outlines, ShapeKind
from .packing import packed_columns

_USUAL_POINTS, _MOST_POINTS = 1_000_000, 6_000_000
_COARSEST, _FINEST = 12, 100  # Points across a mask.
_POINTS_PER_CUT = 3  # A cut enters and leaves a mask, and some do so twice.
_LARGEST_CHUNK = 2_000


class Layer(NamedTuple):
    """Some `rows` of the truth or the predictions, and their `places` in the page's table.

    One that the page shows when it opens `is_needed`, and may go beyond the usual room.
    """

    instances: Instances
    rows: IntArray
    places: IntArray
    is_needed: bool


def traced(
    shape: ShapeKind, layers: Sequence[Layer], length: int, *, unit: float, sharers: int
) -> dict[str, str]:
    """Each point is a step from the one before. A row without any is drawn as its box."""
    needed = sum(len(layer.rows) for layer in layers if layer.is_needed)
    detail = min(max(_USUAL_POINTS // (_POINTS_PER_CUT * needed + 1), _COARSEST), _FINEST)
    parts, counts, points = [], np.zeros(length, np.int64), 0
    for layer in layers:
        for chunk in _growing_chunks(len(layer.rows)):
            if points * sharers > (_MOST_POINTS if layer.is_needed else _USUAL_POINTS):
                break
            parts.append(part := shape.outlines(layer.instances, layer.rows[chunk], detail))
            counts[layer.places[chunk]], points = part.counts, points + len(part.begins)
    whole = Outlines.joined(parts)
    x, y = np.diff(np.rint(whole.points.T / unit), prepend=0)
    return packed_columns(counts=counts, begins=whole.begins, x=x, y=y)


def _growing_chunks(rows: int) -> Iterator[slice]:
    """Small at first, since an untrained model's masks can have thousands of pieces each."""
    start = 0
    while start < rows:
        yield slice(start, start := start + min(start // 4 + 8, _LARGEST_CHUNK))
