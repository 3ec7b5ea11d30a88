"""Turns polygons, run lengths and bitmaps into compressed masks.

pycocotools' C code rasterises and compresses. It trusts its input, so that is checked first.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from pycocotools import mask as mask_api

from ..errors import InputError, quote
from .annotations import Annotations
from .arrays import Array, IntArray
from .masks import Masks
from .rle import MalformedRunsError
from .tensors import to_numpy

MOST_PIXELS = 1 << 28  # 16,384 × 16,384.
LONGEST_OUTLINE = 10_000_000  # In pixels. Rasterising takes memory in proportion.
_FARTHEST_CORNER = 1_000_000
_BAD_RUNS = "the mask's run lengths are malformed, or do not add up to its size."

Size = tuple[int, int]


def build_masks(annotations: Annotations, image_sizes: IntArray) -> Masks:
    """The masks of all rows. `image_sizes` is `(2, N)` heights and widths, 0 where unknown."""
    counts: list[bytes] = []
    sizes = list(zip(*image_sizes.tolist(), strict=True))
    outlines: dict[Size, dict[int, list[Array]]] = defaultdict(dict)
    for row, shape in enumerate(annotations.loaded("masks")):
        try:
            if isinstance(shape, dict | Mapping):
                text, sizes[row] = _compressed(shape, sizes[row])
            else:
                text = b""
                outlines[_checked_size(sizes[row])][row] = _parts(shape, annotations.scores is None)
        except InputError as error:
            raise annotations.refuse(row, str(error)) from None
        counts.append(text)
    for size, by_row in outlines.items():
        for row, text in zip(by_row, _rasterised(list(by_row.values()), size), strict=True):
            counts[row] = text
    try:
        return Masks.of(counts, np.array(sizes, np.int64).reshape(-1, 2).T)
    except MalformedRunsError as error:
        raise annotations.refuse(error.args[0], _BAD_RUNS) from None


def encode_bitmaps(masks: Any) -> list[Any]:
    """One image's masks, one at a time so that large ones do not fill memory.

    Floats are probabilities, or logits if any is outside 0 to 1. COCO's own forms pass through.
    """
    return [mask if isinstance(mask, Mapping) else _encode_bitmap(to_numpy(mask)) for mask in masks]


def _encode_bitmap(mask: Array) -> dict[str, Any]:
    mask = mask[0] if mask.ndim == 3 and len(mask) == 1 else mask
    if mask.ndim != 2 or mask.dtype.kind not in "biuf":
        raise InputError(f"A mask has the shape {mask.shape}. Give masks as (N, height, width).")
    _checked_size(mask.shape)
    if mask.dtype.kind == "f":
        mask = mask > (0 if mask.min() < 0 or mask.max() > 1 else 0.5)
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
    if (lengths < 0).any() or (lengths % 1).any() or lengths.sum() != size[0] * size[1]:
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


def _parts(polygons: Any, is_object: bool) -> list[Array]:
    """The parts that cover something, each as x, y, x, y, ..."""
    if not isinstance(polygons, Sequence | np.ndarray) or (is_object and not len(polygons)):
        found = "missing" if polygons is None else quote(polygons)
        raise InputError(f"iou_type 'segm' needs a mask in every row, but this one's is {found}.")
    is_flat = len(polygons) and isinstance(polygons[0], Real)
    parts = [_numbers(part, "polygon") for part in ([polygons] if is_flat else polygons)]
    for part in parts:
        if len(part) % 2 and len(part) > 5:
            raise InputError(f"a polygon has {len(part)} numbers, which are not pairs of x and y.")
        reach = np.abs(part).max(initial=0)
        is_long = (
            len(part) * reach > LONGEST_OUTLINE / 2
            and np.abs(part[2:] - part[:-2]).sum() > LONGEST_OUTLINE
        )
        if reach > _FARTHEST_CORNER or is_long:
            raise InputError(
                f"a polygon reaches {reach:g}. The limits are {_FARTHEST_CORNER:,} pixels for a "
                f"corner, and {LONGEST_OUTLINE:,} for the outline."
            )
    return [part for part in parts if len(part) >= 6]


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
