"""Turns polygons, run lengths and bitmaps into compressed masks.

pycocotools' C code rasterises and compresses. It trusts its input, so that is checked first.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from copy import deepcopy
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from pycocotools import mask as mask_api

from ..errors import InputError, quote
from .annotations import Annotations
from .arrays import Array, IntArray
from .catalog import Images
from .masks import Masks
from .rle import MalformedRunsError
from .tensors import to_numpy

MOST_PIXELS = 1 << 28  # 16,384 × 16,384.
LONGEST_OUTLINE = 10_000_000  # In pixels. Rasterising takes memory in proportion.
_FARTHEST_CORNER = 1_000_000
_OVERSHOOT = 0.5  # Resizing carries probabilities a little past 0 and 1.
_LISTS = list, tuple, np.ndarray
_BAD_RUNS = "the mask's run lengths are malformed, or do not add up to its size."

Size = tuple[int, int]


class Compressed(NamedTuple):
    """A whole column of masks as a model's are saved: `(N,)` texts and `(N, 2)` sizes."""

    counts: list[bytes]
    size: IntArray


def build_masks(annotations: Annotations, images: Images, image: IntArray) -> Masks:
    """The masks of all rows, each on the `image` at that position."""
    size = np.array([[each.height, each.width] for each in images], np.int64).reshape(-1, 2)[image]
    given = annotations.loaded("masks")
    if not isinstance(given, Compressed):
        counts = _row_by_row(annotations, given, size)
    elif np.array_equal(given.size, size) and 0 < size.min() <= size.prod(1).max() <= MOST_PIXELS:
        counts = given.counts
    else:
        rows = (
            {"counts": text, "size": at}
            for text, at in zip(given.counts, given.size.tolist(), strict=True)
        )
        counts = _row_by_row(annotations, rows, size)
    try:
        return Masks.of(counts, size.T.copy())
    except MalformedRunsError as error:
        raise annotations.refuse(error.args[0], _BAD_RUNS) from None


def _row_by_row(annotations: Annotations, shapes: Iterable[Any], size: IntArray) -> list[bytes]:
    """Compress each shape. Where an image's `size` is unknown, its mask's is filled in."""
    counts: list[bytes] = []
    outlines: dict[Size, dict[int, list[Any]]] = defaultdict(dict)
    for row, (shape, height, width) in enumerate(zip(shapes, *size.T.tolist(), strict=True)):
        text = b""
        try:
            if not isinstance(shape, list) and isinstance(shape, Mapping):
                text, size[row] = _compressed(shape, (height, width))
            else:
                parts = shape if _is_plain(shape) else _parts(shape, annotations.scores is None)
                outlines[_checked_size((height, width))][row] = parts
        except InputError as error:
            raise annotations.refuse(row, str(error)) from None
        counts.append(text)
    for image_size, by_row in outlines.items():
        for row, text in zip(by_row, _rasterised(list(by_row.values()), image_size), strict=True):
            counts[row] = text
    return counts


def encode_bitmaps(masks: Any) -> list[Any]:
    """One image's masks, one at a time so that large ones do not fill memory.

    Floats are probabilities, or logits if any is far outside 0 to 1. Run lengths pass through.
    """
    return [deepcopy(m) if isinstance(m, Mapping) else _encode_bitmap(to_numpy(m)) for m in masks]


def encode_polygon(corners: Array, size: Size) -> dict[str, Any]:
    """The run lengths of `(K, 2)` corners, in an image of this height and width."""
    (counts,) = _rasterised([_parts([corners], is_object=True)], _checked_size(size))
    return {"size": size, "counts": counts}


def encode_window(window: Array, corner: tuple[int, int], size: Size) -> dict[str, Any]:
    """The run lengths of a mask that is empty outside `window`, whose top and left are `corner`."""
    (top, left), (height, width) = corner, _checked_size(size)
    framed = np.zeros((len(window) + 2, window.shape[1]), bool)
    framed[1:-1] = window
    row, column = np.divmod(np.flatnonzero(framed[1:] != framed[:-1]), window.shape[1])
    edges, times = np.unique((left + column) * height + top + row, return_counts=True)
    # A run that ends where the next column's begins is one run.
    edges = edges[(times == 1) & (edges < height * width)]
    lengths = np.diff(np.concatenate([[0], edges, [height * width]]))
    return {"size": size, "counts": _from_lengths(lengths.tolist(), size)}


def _encode_bitmap(mask: Array) -> dict[str, Any]:
    mask = mask[0] if mask.ndim == 3 and len(mask) == 1 else mask
    if mask.ndim != 2 or mask.dtype.kind not in "biuf":
        raise InputError(f"A mask has the shape {mask.shape}. Give masks as (N, height, width).")
    _checked_size(mask.shape)
    if mask.dtype.kind == "f":
        are_logits = mask.min() < -_OVERSHOOT or mask.max() > 1 + _OVERSHOOT
        mask = mask > (0 if are_logits else 0.5)
    # Turning a whole bitmap to column order is slow, and most of it is empty.
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    by_column = np.zeros(mask.shape, np.uint8, order="F")
    if len(rows):
        window = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        by_column[window] = mask[window] != 0
    return mask_api.encode(by_column)


def _compressed(rle: Mapping[str, Any], image_size: Size) -> tuple[bytes, Size]:
    try:
        counts, (height, width) = rle["counts"], rle["size"]
        size = int(height), int(width)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(f"the mask is {quote(rle)}. It needs a `size` and `counts`.") from None
    if size != image_size and all(image_size):
        raise InputError(
            f"the mask is {size[1]} × {size[0]}, but its image is {image_size[1]} × "
            f"{image_size[0]}. Scale masks back to the original image."
        )
    _checked_size(size)
    if isinstance(counts, str | bytes):
        return counts.encode(errors="replace") if isinstance(counts, str) else counts, size
    lengths = _numbers(counts, "run lengths")
    pixels = size[0] * size[1]
    if (lengths != np.floor(lengths.clip(0, pixels))).any() or lengths.sum() != pixels:
        raise InputError(_BAD_RUNS)
    return _from_lengths(lengths.astype(np.int64).tolist(), size), size


def _checked_size(size: tuple[int, ...]) -> Size:
    height, width = size
    if height <= 0 or width <= 0:
        raise InputError("masks need their image's `width` and `height`, which are missing.")
    if height * width > MOST_PIXELS:
        raise InputError(
            f"the mask is {width:,} × {height:,}; the limit is {MOST_PIXELS:,} pixels."
        )
    return height, width


def _is_plain(polygons: Any) -> bool:
    """Whether these are lists of corners that need no closer look, as nearly all are."""
    if type(polygons) is not list or not polygons:
        return False
    try:
        are_pairs = all(
            type(part) is list and len(part) >= 6 and not len(part) % 2 for part in polygons
        )
        return are_pairs and math.fsum(map(abs, chain(*polygons))) <= _FARTHEST_CORNER
    except (TypeError, ValueError, OverflowError):
        return False


def _parts(polygons: Any, is_object: bool) -> list[Array]:
    """The parts that cover something, each as x, y, x, y, ..."""
    if not isinstance(polygons, _LISTS) or (is_object and not len(polygons)):
        found = "missing" if polygons is None else quote(polygons)
        raise InputError(f"iou_type 'segm' needs a mask in every row, but this one's is {found}.")
    is_flat = len(polygons) and not isinstance(polygons[0], _LISTS)
    parts = [_numbers(part, "polygon") for part in ([polygons] if is_flat else polygons)]
    if len(parts) > 2 and all(len(part) == 2 for part in parts):  # One polygon, as its corners.
        parts = [np.concatenate(parts)]
    parts = [part for part in parts if len(part) >= 6]
    if odd := [len(part) for part in parts if len(part) % 2]:
        raise InputError(f"a polygon has {odd[0]} numbers, which are not pairs of x and y.")
    _check_extent(parts)
    return parts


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


def _numbers(values: Any, noun: str) -> Array:
    try:
        numbers = np.array(values, np.float64).ravel()
        if np.isfinite(numbers).all():
            return numbers
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"the {noun} must be finite numbers, not {quote(values)}.")


def _rasterised(outlines: list[list[Array]], size: Size) -> list[bytes]:
    """One call for all polygons of one image size."""
    flat = [part for parts in outlines for part in parts]
    pieces = iter(mask_api.frPyObjects(flat, *size) if flat else ())
    empty = _from_lengths([size[0] * size[1]], size)
    masks = ([next(pieces) for _ in parts] for parts in outlines)
    return [(mask_api.merge(m) if len(m) > 1 else m[0])["counts"] if m else empty for m in masks]


def _from_lengths(lengths: list[int], size: Size) -> bytes:
    return mask_api.frPyObjects({"size": list(size), "counts": lengths}, *size)["counts"]
