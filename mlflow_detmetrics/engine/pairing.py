"""Finds the detections and objects that overlap, without measuring those that cannot."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    batches,
    expand_ranges,
    group_starts,
    order_by,
    prefix_sums,
)
from ..arrays.threads import CHUNK_ROWS, thread_map
from ..data import Instances
from ..errors import InputError
from ..shapes import Overlap
from .ranking import order_by_score

# Pairs take memory, and candidates time. Real output has under two pairs per detection.
MOST_PAIRS, MOST_PAIRS_PER_DETECTION = 10_000_000, 20
CANDIDATES_PER_PAIR = 50

_CELLS = 1 << 16
_SLOTS = 1 << 17


class Pairs(NamedTuple):
    """P pairs of a detection's row and an object's row, with their overlap."""

    detection: IntArray
    object: IntArray
    iou: FloatArray

    def take(self, rows: IntArray) -> "Pairs":
        return Pairs(self.detection.take(rows), self.object.take(rows), self.iou.take(rows))

    def where(self, flags: BoolArray) -> "Pairs":
        return self.take(np.flatnonzero(flags))

    def best_of_each_detection(self) -> "Pairs":
        """Each detection's pair of highest overlap, the first on a tie."""
        order = order_by_score(self.detection, self.iou)
        return self.take(order.take(group_starts(self.detection.take(order))))


class Side(NamedTuple):
    """Detections or objects, and which of them take part."""

    instances: Instances
    chosen: BoolArray

    def members(self, images: slice, by_class: bool) -> tuple[IntArray, IntArray]:
        """The chosen rows on `images`, and the group in which each looks for a partner."""
        first, last = self.instances.image_offsets[[images.start, images.stop]]
        rows = np.flatnonzero(self.chosen[first:last])
        return rows + first, self.instances.groups(images, by_class=by_class).take(rows)


def find_pairs(
    overlap: Overlap, detections: Side, objects: Side, threshold: float, *, by_class: bool = True
) -> Pairs:
    """Every pair on one image, and of one class, that overlaps by `threshold` or more.

    The pairs come in order of object.
    """
    limit, found = MOST_PAIRS + MOST_PAIRS_PER_DETECTION * len(detections.instances), 0

    def pair_chunk(images: slice) -> Pairs:
        nonlocal found
        members = *detections.members(images, by_class), *objects.members(images, by_class)
        parts = []
        for batch in _sweep(overlap, *members, threshold, limit):
            measured = Pairs(*batch, overlap.measure(*batch, threshold))
            parts.append(measured.where(measured.iou >= threshold))
            found += len(parts[-1].iou)
            if found > limit:
                raise _too_many(limit)
        return _joined(parts)

    chunks = batches(detections.instances.image_offsets, CHUNK_ROWS)
    return _joined(thread_map(pair_chunk, chunks, len(detections.instances)))


def _sweep(
    overlap: Overlap,
    detections: IntArray,
    detection_groups: IntArray,
    objects: IntArray,
    object_groups: IntArray,
    threshold: float,
    limit: int,
) -> Iterator[tuple[IntArray, IntArray]]:
    """Batches of (detection, object) rows where the detection's centre is in the object's reach."""
    company = _with_company(detection_groups, object_groups)
    if not len(company):
        return
    detections, detection_groups = detections.take(company), detection_groups.take(company)
    boxes = overlap.detection_boxes.take(detections, axis=1)
    x, y = _centres(boxes)
    object_x, object_y = _centres(overlap.object_boxes.take(objects, axis=1))
    reach_x, reach_y = overlap.reach(objects, boxes[2:].max(axis=1, keepdims=True), threshold)

    windows = object_x - reach_x, object_x + reach_x
    order, starts, lengths = _rows_in_windows(detection_groups, x, object_groups, *windows)
    if lengths.sum() > CANDIDATES_PER_PAIR * limit:
        raise _too_many(limit)
    detections, y = detections.take(order), y.take(order)
    for batch in batches(prefix_sums(lengths), CHUNK_ROWS):
        slots = expand_ranges(starts[batch], lengths[batch])
        owners = np.arange(batch.start, batch.stop).repeat(lengths[batch])
        near = np.flatnonzero(np.abs(y.take(slots) - object_y.take(owners)) <= reach_y.take(owners))
        yield detections.take(slots.take(near)), objects.take(owners.take(near))


def _with_company(groups: IntArray, object_groups: IntArray) -> IntArray:
    """The rows whose group has objects, and the few others that share a slot with such a group."""
    occupied = np.zeros(_SLOTS, bool)
    occupied[object_groups & (_SLOTS - 1)] = True
    return np.flatnonzero(occupied.take(groups & (_SLOTS - 1)))


def _rows_in_windows(
    groups: IntArray, x: FloatArray, window_groups: IntArray, left: FloatArray, right: FloatArray
) -> tuple[IntArray, IntArray, IntArray]:
    """The order of rows by group and x, and each window's start and length in that order.

    The windows' edges are sorted in among the rows, which is cheaper than searching for them.
    x is rounded to a grid for that, which can only add rows to a window.
    """
    low, high = max(x.min(), left.min()), min(x.max(), right.max())
    cells = np.concatenate([left, x, right])
    cells -= low
    cells *= (_CELLS - 1) / max(high - low, 1e-6)
    keys = np.concatenate([window_groups, groups, window_groups])
    keys *= _CELLS
    keys += cells.clip(0, _CELLS - 1, out=cells).astype(np.int64)

    order = order_by(keys)
    is_row = (order >= len(left)) & (order < len(left) + len(x))
    edges = np.flatnonzero(~is_row)
    rows_before = np.empty_like(order)
    rows_before[order.take(edges)] = edges - np.arange(len(edges))
    starts, stops = rows_before[: len(left)], rows_before[-len(right) :]
    return order.compress(is_row) - len(left), starts, stops - starts


def _centres(boxes: FloatArray) -> FloatArray:
    return boxes[:2] + boxes[2:] * 0.5


def _joined(parts: Sequence[Pairs]) -> Pairs:
    none = Pairs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    return Pairs(*map(np.concatenate, zip(none, *parts, strict=True)))


def _too_many(limit: int) -> InputError:
    return InputError(
        f"So many detections and objects lie on one another that their pairs pass the limit of "
        f"{limit:,}. Look for repeated rows, lower max_detections, or raise the lowest threshold."
    )
