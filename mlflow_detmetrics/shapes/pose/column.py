"""Keypoints as a column."""

import struct
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import BoolArray, FloatArray, IntArray
from ...arrays.packing import MISFITS, packed_rows
from ...data import Annotations
from ...data.boxes import LARGEST_COORDINATE
from ...errors import InputError, quote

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

    def take(self, rows: IntArray) -> "Poses":
        return Poses(self.points.take(rows, axis=0), self.blank.take(rows))


def are_sound(points: FloatArray) -> bool:
    """Whether all are finite. A small sum of squares shows that in one pass."""
    numbers = points.reshape(-1)
    with np.errstate(over="ignore", invalid="ignore"):
        squares = np.einsum("i,i", numbers, numbers)
    return bool(squares <= LARGEST_COORDINATE**2 or np.abs(numbers).max() <= LARGEST_COORDINATE)


def build_poses(annotations: Annotations) -> Poses:
    given = annotations.loaded("keypoints")
    if isinstance(given, np.ndarray) and given.dtype != object:
        points = given.astype(np.float64, copy=False)
    else:
        points = _stacked(annotations, given)
    if not are_sound(points):
        row = int((np.abs(points) <= LARGEST_COORDINATE).all(axis=(1, 2)).argmin())
        worst = points[row].flat[np.abs(points[row]).argmax()]
        raise annotations.refuse(row, f"a keypoint has the value {worst}. Give finite numbers.")
    are_objects = annotations.scores is None
    blank = points[..., 2].max(axis=1) <= 0 if are_objects else np.zeros(len(points), bool)
    if (stated := annotations.keypoint_counts) is not None:
        blank = np.where(np.isnan(stated), blank, stated == 0)
    return Poses(points, blank)


def _stacked(annotations: Annotations, rows: Iterable[Any]) -> FloatArray:
    """From flat lists of x, y, visibility. An object may have none, as a crowd does."""
    if isinstance(rows, list) and rows and isinstance(rows[0], list):
        with suppress(*MISFITS):
            width = 3 * min(max(len(rows[0]) // 3, 1), MOST_POINTS)
            return packed_rows(rows, width).reshape(len(rows), -1, 3)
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
        except MISFITS:
            raise annotations.refuse(
                row,
                f"`keypoints` is {quote(numbers)}. iou_type 'keypoints' needs x, y and visibility "
                f"for the same points in every row, up to {MOST_POINTS:,}: here "
                f"{points[0].size} numbers.",
            ) from None
    if points is None:
        raise InputError(f"There are no `keypoints` in {annotations.origin}.")
    return points
