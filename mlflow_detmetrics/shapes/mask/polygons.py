"""Turns polygons into run lengths.

pycocotools' C code rasterises them. It trusts its input, so that is checked first.
"""

import math
from itertools import islice
from typing import Any

import numpy as np
from pycocotools import mask as mask_api

from ...arrays import Array
from ...errors import InputError, quote
from .rle import Size, checked_size, compress

LONGEST_OUTLINE = 10_000_000  # In pixels. Rasterising takes memory in proportion.
_FARTHEST_CORNER = 1_000_000
_LISTS = list, tuple, np.ndarray


def encode_polygon(corners: Array, size: Size) -> dict[str, Any]:
    """The run lengths of `(K, 2)` corners, in an image of this height and width."""
    (counts,) = rasterise([checked_parts([corners], is_object=True)], checked_size(size))
    return {"size": size, "counts": counts}


def rasterise(outlines: list[list[Any]], size: Size) -> list[str]:
    """The run lengths of masks of one size, each given as its `checked_parts`."""
    flat = [part for parts in outlines for part in parts]
    pieces = iter(mask_api.frPyObjects(flat, *size) if flat else ())
    empty = {"counts": compress([size[0] * size[1]], size).encode()}
    masks = (list(islice(pieces, len(parts))) or [empty] for parts in outlines)
    merged = (mask_api.merge(parts) if len(parts) > 1 else parts[0] for parts in masks)
    return [mask["counts"].decode() for mask in merged]


def checked_parts(polygons: Any, *, is_object: bool) -> list[Any]:
    """The parts of one mask that cover something, each as x, y, x, y, ..."""
    if _is_plain(polygons):
        return polygons
    if not isinstance(polygons, _LISTS) or (is_object and not len(polygons)):
        found = "missing" if polygons is None else quote(polygons)
        raise InputError(f"iou_type 'segm' needs a mask in every row, but this one's is {found}.")
    is_flat = len(polygons) and not isinstance(polygons[0], _LISTS)
    parts = [finite_numbers(part, "polygon") for part in ([polygons] if is_flat else polygons)]
    if len(parts) > 2 and all(len(part) == 2 for part in parts):  # One polygon, as its corners.
        parts = [np.concatenate(parts)]
    parts = [part for part in parts if len(part) >= 6]
    if odd := [len(part) for part in parts if len(part) % 2]:
        raise InputError(f"a polygon has {odd[0]} numbers, which are not pairs of x and y.")
    _check_extent(parts)
    return parts


def finite_numbers(values: Any, noun: str) -> Array:
    try:
        numbers = np.array(values, np.float64).ravel()
        if np.isfinite(numbers).all():
            return numbers
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"the {noun} must be finite numbers, not {quote(values)}.")


def _is_plain(polygons: Any) -> bool:
    """Whether these are lists of corners that need no closer look, as nearly all are."""
    if type(polygons) is not list:
        return False
    extent = 0.0
    for part in polygons:
        if type(part) is not list or len(part) < 6 or len(part) % 2:
            return False
        try:
            extent += math.hypot(*part) * math.sqrt(len(part))  # At least the sum of magnitudes.
        except (TypeError, OverflowError):
            return False
    return 0 < extent <= _FARTHEST_CORNER


def _check_extent(parts: list[Array]) -> None:
    reach = max((np.abs(part).max() for part in parts), default=0)
    if reach > _FARTHEST_CORNER or (
        2 * reach * sum(map(len, parts)) > LONGEST_OUTLINE  # Spares measuring the usual polygon.
        and sum(np.abs(part - np.roll(part, 2)).sum() for part in parts) > LONGEST_OUTLINE
    ):
        raise InputError(
            f"a polygon reaches {reach:g}. The limits are {_FARTHEST_CORNER:,} pixels for a "
            f"corner, and {LONGEST_OUTLINE:,} for a mask's outline."
        )
