"""Keypoints as a column."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from ..errors import quote
from .annotations import Annotations
from .arrays import BoolArray, FloatArray, IntArray
from .boxes import LARGEST_COORDINATE


@dataclass(frozen=True, eq=False)
class Poses:
    """N poses of K points.

    Attributes:
        points: `(N, K, 3)` x, y and visibility. An object's point is labelled if that is above 0.
        blank: `(N,)` whether an object counts as having no labelled point, and so is ignored.
    """

    points: FloatArray
    blank: BoolArray

    def take(self, rows: IntArray, axis: int = -1) -> "Poses":
        return Poses(self.points.take(rows, axis=0), self.blank.take(rows))

    @property
    def boxes(self) -> FloatArray:
        """`(4, N)` the box around all points of each pose."""
        low, high = self.points[..., :2].min(axis=1).T, self.points[..., :2].max(axis=1).T
        return np.concatenate([low, high - low])


def build_poses(annotations: Annotations) -> Poses:
    given = annotations.loaded("keypoints")
    points = (
        given.astype(np.float64) if isinstance(given, np.ndarray) else _stacked(annotations, given)
    )
    if (
        not -LARGEST_COORDINATE
        <= points.min(initial=0)
        <= points.max(initial=0)
        <= LARGEST_COORDINATE
    ):
        row = int((np.abs(points) <= LARGEST_COORDINATE).all(axis=(1, 2)).argmin())
        worst = points[row].flat[np.abs(points[row]).argmax()]
        raise annotations.refuse(row, f"a keypoint has the value {worst}. Give finite numbers.")
    blank = points[..., 2].max(axis=1) <= 0
    if (stated := annotations.keypoint_counts) is not None:
        blank = np.where(np.isnan(stated), blank, stated == 0)
    return Poses(points, blank)


def _stacked(annotations: Annotations, rows: Any) -> FloatArray:
    """From flat lists of x, y, visibility. An object may have none, as a crowd does."""
    lengths = [len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in rows]
    usual = max(next(filter(None, lengths), 0) // 3 * 3, 3)
    allowed = {usual, 0} if annotations.scores is None and any(lengths) else {usual}
    if odd := set(lengths) - allowed:
        row = min(map(lengths.index, odd))
        raise annotations.refuse(
            row,
            f"`keypoints` holds {lengths[row]} numbers. iou_type 'keypoints' needs x, y and "
            f"visibility for the same points in every row, which makes {usual}.",
        )
    filled = [row if length else [0] * usual for row, length in zip(rows, lengths, strict=True)]
    flat = chain.from_iterable(filled)
    try:
        return np.fromiter(flat, np.float64, usual * len(rows)).reshape(len(rows), usual // 3, 3)
    except (TypeError, ValueError, OverflowError):
        row = (usual * len(rows) - 1 - sum(1 for _ in flat)) // usual
        raise annotations.refuse(row, f"`keypoints` is {quote(rows[row])}, not numbers.") from None
