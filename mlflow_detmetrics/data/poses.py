"""Keypoints as a column."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError, quote
from .annotations import Annotations
from .arrays import BoolArray, FloatArray, IntArray
from .boxes import LARGEST_COORDINATE

MOST_POINTS = 10_000
_LISTS = list, tuple, np.ndarray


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

    def only_labelled(self) -> "Poses":
        """With each point that has no label moved onto one that has."""
        labelled = self.points[..., 2:] > 0
        stand_in = np.take_along_axis(self.points, labelled.argmax(axis=1)[:, None], axis=1)
        return Poses(np.where(labelled, self.points, stand_in), self.blank)


def build_poses(annotations: Annotations) -> Poses:
    given = annotations.loaded("keypoints")
    points = (
        given.astype(np.float64, copy=False)
        if isinstance(given, np.ndarray)
        else _stacked(annotations, given)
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
    blank = (
        points[..., 2].max(axis=1) <= 0
        if annotations.scores is None
        else np.zeros(len(points), bool)
    )
    if (stated := annotations.keypoint_counts) is not None:
        blank = np.where(np.isnan(stated), blank, stated == 0)
    return Poses(points, blank)


def _stacked(annotations: Annotations, rows: Iterable[Any]) -> FloatArray:
    """From flat lists of x, y, visibility. An object may have none, as a crowd does."""
    points = None
    for row, numbers in enumerate(rows):
        length = len(numbers) if isinstance(numbers, _LISTS) else 0
        if not length and annotations.scores is None:
            continue
        if points is None:
            points = np.zeros((len(annotations.boxes), min(max(length // 3, 1), MOST_POINTS), 3))
            layout, memory = struct.Struct(f"{points[0].size}d"), points.data
        try:
            layout.pack_into(memory, row * layout.size, *numbers)
        except (struct.error, TypeError, OverflowError):
            raise annotations.refuse(
                row,
                f"`keypoints` is {quote(numbers)}. iou_type 'keypoints' needs x, y and visibility "
                f"for the same points in every row, up to {MOST_POINTS:,}: here "
                f"{points[0].size} numbers.",
            ) from None
    if points is None:
        raise InputError(f"There are no `keypoints` in {annotations.origin}.")
    return points
