"""Turns a column of polygons and run lengths into `Masks`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ...arrays import IntArray
from ...arrays.packing import MISFITS, packed_rows
from ...data import Annotations, Images
from ...errors import InputError, quote
from .column import Masks, Texts
from .polygons import checked_parts, finite_numbers, rasterise
from .rle import MOST_PIXELS, MalformedRunsError, Size, checked_size, compress

_BLOCK = 512
_BAD_RUNS = "the mask's run lengths are malformed, or do not add up to its size."


class Compressed(NamedTuple):
    """A whole column of masks as a model's are saved: `(N,)` texts and `(N, 2)` sizes."""

    counts: Texts
    size: IntArray


def build_masks(annotations: Annotations, images: Images, image: IntArray) -> Masks:
    """The masks of all rows, each on the `image` at that position."""
    size = np.array([[each.height, each.width] for each in images], np.int64).reshape(-1, 2)[image]
    given = _as_one_column(annotations.loaded("masks"))
    if not isinstance(given, Compressed):
        counts = _row_by_row(annotations, given, size)
    elif _fit(given.size, size):
        counts, size = given
    else:
        rows = (
            {"counts": text, "size": at}
            for text, at in zip(given.counts.tolist(), given.size.tolist(), strict=True)
        )
        counts = _row_by_row(annotations, rows, size)
    try:
        return Masks.of(counts, size.T.copy())
    except MalformedRunsError as error:
        raise annotations.refuse(error.args[0], _BAD_RUNS) from None


def _as_one_column(shapes: Iterable[Any]) -> Iterable[Any]:
    """`Compressed`, if all of them are."""
    if not isinstance(shapes, list | np.ndarray):
        return shapes
    sizes = [np.empty((0, 2), np.int64)]

    def texts(block: Any) -> list[Any]:
        sizes.append(packed_rows(list(map(itemgetter("size"), block)), 2, "q"))
        return list(map(itemgetter("counts"), block))

    try:
        counts = Texts.of(texts(shapes[at : at + _BLOCK]) for at in range(0, len(shapes), _BLOCK))
    except (*MISFITS, LookupError):
        return shapes
    return Compressed(counts, np.concatenate(sizes))


def _fit(size: IntArray, image_size: IntArray) -> bool:
    """Whether each mask is of a size that we take, and of its image's if that is known."""
    is_sound = (
        size.min(initial=1) > 0 and (size[:, 0] * size[:, 1].astype(float) <= MOST_PIXELS).all()
    )
    return bool(is_sound and ((size == image_size) | (image_size == 0)).all())


def _row_by_row(annotations: Annotations, shapes: Iterable[Any], size: IntArray) -> Texts:
    """Compress each shape. Where an image's `size` is unknown, its mask's is filled in."""
    counts: list[str] = []
    outlines: dict[Size, dict[int, list[Any]]] = defaultdict(dict)
    for row, (shape, height, width) in enumerate(zip(shapes, *size.T.tolist(), strict=True)):
        text = ""
        try:
            if not isinstance(shape, list) and isinstance(shape, Mapping):
                text, size[row] = _compressed(shape, (height, width))
            else:
                parts = checked_parts(shape, is_object=annotations.scores is None)
                outlines[checked_size((height, width))][row] = parts
        except InputError as error:
            raise annotations.refuse(row, str(error)) from None
        counts.append(text)
    for image_size, by_row in outlines.items():
        for row, text in zip(by_row, rasterise(list(by_row.values()), image_size), strict=True):
            counts[row] = text
    return Texts.of([counts])


def _compressed(rle: Mapping[str, Any], image_size: Size) -> tuple[str, Size]:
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
    checked_size(size)
    if isinstance(counts, str | bytes):
        return counts if isinstance(counts, str) else counts.decode(errors="replace"), size
    lengths = finite_numbers(counts, "run lengths")
    pixels = size[0] * size[1]
    if (lengths != np.floor(lengths.clip(0, pixels))).any() or lengths.sum() != pixels:
        raise InputError(_BAD_RUNS)
    return compress(lengths.astype(np.int64).tolist(), size), size
