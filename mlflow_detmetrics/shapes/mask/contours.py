"""Traces masks from their run lengths, many at a time and without a bitmap.

Each mask is cut at evenly spread columns. Where a cut enters or leaves the mask is a corner of the
contour. Sort the corners of two neighbouring cuts together by height, and the first is joined to
the second, the third to the fourth, and so on.
"""

import numpy as np

from ...arrays import BoolArray, IntArray, expand_ranges, prefix_sums
from ..outlines import Outlines
from .column import Masks


def contours(masks: Masks, detail: int) -> Outlines:
    """A ring for each piece and each hole. No mask is cut more than `detail` + 1 times."""
    left, _, width, _ = masks.boxes
    gaps = np.minimum(width, detail).astype(np.int64)
    cuts = np.where(gaps > 0, gaps + 1, 0)
    mask = np.arange(len(cuts)).repeat(cuts)
    x = left[mask] + expand_ranges(np.zeros_like(cuts), cuts) * width[mask] // gaps[mask]
    cut, y = _corners(masks, mask, np.minimum(x, (left + width - 1)[mask]).astype(np.int64))
    # An unused number between two masks keeps their cuts from being neighbours.
    rings, begins = _follow(_successors(cut + mask[cut], y))
    points = np.column_stack([x[cut[rings]], y[rings]])
    return Outlines(points, begins, np.bincount(mask[cut[rings]], minlength=len(cuts)))


def _corners(masks: Masks, mask: IntArray, column: IntArray) -> tuple[IntArray, IntArray]:
    """Each corner's cut and height. The top and the bottom of a stretch come in turn."""
    runs, height = masks.runs(np.arange(len(masks.area))), masks.size[0, mask]
    origins = prefix_sums(masks.size.prod(axis=0))[:-1]
    edges, top = runs.edges + runs.per_run(origins)[:, None], origins[mask] + column * height
    first = np.searchsorted(edges[:, 1], top, side="right")
    stretches = np.searchsorted(edges[:, 0], top + height) - first
    cut = np.arange(len(top)).repeat(stretches)
    y = (edges[expand_ranges(first, stretches)] - top[cut, None]).clip(0, height[cut, None])
    return cut.repeat(2), y.ravel()


def _successors(cut: IntArray, y: IntArray) -> IntArray:
    """Clockwise: a top goes on in the gap to its right, and a bottom in the gap to its left."""
    corner, is_top = np.tile(np.arange(len(y)), 2), np.arange(len(y)) % 2 == 0
    gap, leaves = np.append(cut, cut + 1), np.append(~is_top, is_top)
    pairs = np.argsort(gap * (y.max(initial=0) + 1) + y[corner], kind="stable").reshape(-1, 2)
    pairs = np.where(leaves[pairs[:, :1]], pairs, pairs[:, ::-1])
    successors = np.empty(len(y), np.int64)
    successors[corner[pairs[:, 0]]] = corner[pairs[:, 1]]
    return successors


def _follow(successors: IntArray) -> tuple[IntArray, BoolArray]:
    """The corners ring by ring, and whether each begins one."""
    remaining, order, starts = successors.tolist(), list[int](), []
    for at in range(len(remaining)):
        if remaining[at] >= 0:
            starts.append(len(order))
            while at >= 0:
                order.append(at)
                remaining[at], at = -1, remaining[at]
    return np.array(order, np.int64), np.bincount(starts, minlength=len(order)) > 0
