"""Describes a truth's objects by lengths in pixels, so that two truths can be held side by side."""

import numpy as np

from ..arrays import BoolArray, FloatArray
from ..data import Truth

FAR = 1e9  # The place of something that is not there.


def flagged(truth: Truth, flags: BoolArray) -> list[FloatArray]:
    """Where the flagged objects are, which shows a flag that has passed to another object."""
    return [np.where(flags, side, FAR) for side in sides(truth.boxes)]


def sides(boxes: FloatArray) -> list[FloatArray]:
    """With two diagonals, which tell objects apart that have traded one coordinate."""
    x, y, width, height = boxes
    return [x, y, x + width, y + height, (x + y) / 2, (x - y) / 2]


def per_outline(area: FloatArray, boxes: FloatArray) -> FloatArray:
    """Moving every side by a pixel changes an area by about the length of its outline."""
    return area / (2 * boxes[2:].sum(axis=0, dtype=np.float64) + 4)
