"""Whether an image that comes again is the same image. Only its objects can tell."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from ...arrays import Array, BoolArray, FloatArray, IntArray
from ...errors import InputError, quote
from .rows import Batch, Rows

# Another batch can pad an image otherwise, so that its boxes are scaled back with other rounding.
_SHARE_OF_EXTENT, _MOST_PIXELS = 1e-3, 1.0
_CURE = "Give each image an image_id that no other image of the data set has, or give none at all."


def first_of_each_id(whole: Batch, order: IntArray) -> IntArray:
    """The positions of the images whose id has not come before in `order`."""
    if len(set(whole.image_ids)) == len(order):
        return np.arange(len(order))
    seen: dict[object, int] = {}
    firsts = np.array([seen.setdefault(whole.image_ids[at], at) for at in order.tolist()])
    repeats, originals = order[firsts != order], firsts[firsts != order]
    names = np.array(whole.file_names, object)
    _refuse_any(whole, repeats, names[repeats] != names[originals], "file names")
    if whole.objects is not None:
        _refuse_any(whole, repeats, ~same_objects(whole.objects, repeats, originals), "objects")
    return order[firsts == order]


def same_objects(objects: Rows, first: IntArray, second: IntArray) -> BoolArray:
    """For each pair of images, whether they have the same objects, in any order."""
    counts = np.array(objects.counts)
    same = counts[first] == counts[second]
    image = np.repeat(np.arange(same.sum()), counts[first[same]])
    ours, theirs = (objects.of_images(side[same]).as_xywh() for side in (first, second))
    with np.errstate(invalid="ignore", over="ignore"):
        pairs = [kind.paired_lengths(own, theirs.shapes[kind]) for kind, own in ours.shapes.items()]
        our_lengths, their_lengths = map(chain.from_iterable, zip(*pairs, strict=True))
        gaps = np.abs(_sorted(ours, our_lengths, image) - _sorted(theirs, their_lengths, image))
    extent = np.abs(ours.columns["boxes"]).max(initial=1)
    differs = (gaps > min(_MOST_PIXELS, _SHARE_OF_EXTENT * extent)).any(axis=0)
    same[np.flatnonzero(same)[image[differs]]] = False
    return same


def _sorted(objects: Rows, lengths: Iterable[Array], image: IntArray) -> FloatArray:
    """The `lengths`, labels and crowd flags, each sorted within an image and class. `(M, N)`."""
    columns = objects.columns
    codes = [columns[key] for key in ("labels", "iscrowd") if key in columns]
    rows = [*lengths, *(code * 2.0 * _MOST_PIXELS for code in codes)]  # Beyond any tolerance.
    return np.array([row[np.lexsort((row, columns["labels"], image))] for row in rows])


def _refuse_any(whole: Batch, repeats: IntArray, differs: BoolArray, what: str) -> None:
    if differs.any():
        at = repeats[differs.argmax()]
        key = "file_name" if whole.image_ids[at] == whole.file_names[at] else "image_id"
        raise InputError(
            f"The {key} {quote(whole.image_ids[at])} came twice, with different {what}. {_CURE}"
        )
