"""Coordinates that are fractions of their image's width and height."""

import numpy as np

from ...arrays import FloatArray
from ...data import Annotations, Images, Truth
from ..joining.images import join_images

_SLACK = 0.01


def row_sizes(annotations: Annotations, truth: Truth | None) -> FloatArray:
    """The width and height of each row's image. `(N, 2)`."""
    images = Images(annotations.images or (), annotations.origin) if truth is None else truth.images
    sizes = np.array([(each.width, each.height) for each in images], np.float64).reshape(-1, 2)
    sizes = sizes.take(join_images(annotations, images, by_name=truth is not None), axis=0)
    if not sizes.all():
        raise annotations.refuse(
            int(sizes.all(axis=1).argmin()),
            "the coordinates are fractions of the image, whose size is unknown. Read the truth "
            "with `photos` (--photos), a folder that has this image.",
        )
    return sizes


def count_outside(boxes: FloatArray) -> int:
    """How many `(N, 4)` relative centres and sizes reach past the image.

    Few do, unless the columns mean something else. That tells a leading score from a trailing one.
    """
    with np.errstate(invalid="ignore", over="ignore"):
        reach = np.abs(boxes[:, :2] - 0.5) + boxes[:, 2:] / 2
    return int((reach > 0.5 + _SLACK).any(axis=1).sum())


def fits_far_better(boxes: FloatArray, *, than: FloatArray) -> bool:
    """Whether `boxes` stay in the image, and another reading of the same lines often does not."""
    return count_outside(than) > max(10 * count_outside(boxes), len(boxes) / 10)
