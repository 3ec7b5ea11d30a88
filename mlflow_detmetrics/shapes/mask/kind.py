"""Masks as a kind of shape."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from pycocotools import mask as mask_api

from ...arrays import Array, BoolArray, FloatArray, IntArray
from ...data import Annotations, Images, Instances, Predictions, Truth
from ...errors import InputError, counted, quote
from ..base import OverlapRules, ShapeKind
from ..lengths import per_outline, sides
from ..outlines import Outlines
from ..resizing import Resize
from .bitmaps import encode_bitmaps
from .column import Masks, Texts
from .contours import contours
from .overlap import MaskOverlap
from .segmentations import build_masks


class MaskKind(ShapeKind):
    """A stack holds COCO's dict of run lengths for each row, and a column is `Masks`."""

    name, key, plural = "segm", "masks", "masks"
    is_raster = True

    def stack(self, images: Sequence[Any], name: str) -> tuple[Array, list[int]]:
        masks = list(map(encode_bitmaps, images))
        return np.array([mask for image in masks for mask in image], object), list(map(len, masks))

    def to_original(self, shapes: Any, resize: Resize) -> Iterator[Any]:
        return resize.masks(shapes)

    def paired_lengths(self, first: Array, second: Array) -> tuple[list[Array], list[Array]]:
        if [repr(mask.get("size")) for mask in first] != [repr(m.get("size")) for m in second]:
            return [], []  # Each was padded to the size of its own batch.
        ours, theirs = ([zlib.crc32(repr(m).encode()) for m in side] for side in (first, second))
        return [2.0 * np.array(ours)], [2.0 * np.array(theirs)]

    def build(self, annotations: Annotations, images: Images, image: IntArray) -> Masks:
        return build_masks(annotations, images, image)

    def of(self, instances: Instances) -> Masks:
        if not len(instances):
            return Masks.of(Texts.of([]), np.empty((2, 0), np.int64))
        return super().of(instances)

    def boxes_around(self, column: Masks, *, are_objects: bool) -> FloatArray:
        return column.boxes

    def pack(self, instances: Instances) -> dict[str, Array]:
        masks = self.of(instances)
        text = np.frombuffer(b" ".join(masks.counts.views()), np.uint8)
        return {"mask_text": text, "mask_size": masks.size.T}

    def unpack(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        rows = zip(arrays["mask_text"].tobytes().split(), arrays["mask_size"].tolist(), strict=True)
        return {"masks": np.array([{"counts": text, "size": size} for text, size in rows], object)}

    def as_coco(self, instances: Instances) -> dict[str, list[Any]]:
        masks = self.of(instances)
        rows = zip(masks.counts.tolist(), masks.size.T.tolist(), strict=True)
        encoded = [{"counts": counts, "size": size} for counts, size in rows]
        return {"segmentation": encoded, "area": [float(mask_api.area(rle)) for rle in encoded]}

    def overlap(self, truth: Truth, predictions: Predictions, rules: OverlapRules) -> MaskOverlap:
        found, wanted = self.of(predictions), self.of(truth)
        image = np.concatenate([truth.image, predictions.image])
        _check_sizes(truth.images, image, np.hstack([wanted.size, found.size]))
        return MaskOverlap(found, wanted, rules.crowd)

    def object_areas(self, truth: Truth) -> FloatArray:
        return truth.areas_or(self.of(truth).area)

    def lengths(self, truth: Truth) -> dict[str, list[FloatArray]]:
        masks = self.of(truth)
        own = [*sides(masks.boxes), *masks.centroids(), per_outline(masks.area, masks.boxes)]
        return super().lengths(truth) | {"masks": own}

    def notes(self, truth: Truth, wanted: BoolArray) -> list[str]:
        if not (empty := int((wanted & (self.of(truth).area == 0)).sum())):
            return []
        return [
            f"The polygon or mask of {counted(empty, 'object')} is empty. No detection can match "
            "those, so they count as missed. Draw or remove them."
        ]

    def outlines(self, instances: Instances, rows: IntArray, detail: int) -> Outlines:
        masks = self.of(instances)
        parts = (contours(masks.take(rows[batch]), detail) for batch in masks.in_batches(rows))
        return Outlines.joined(parts)


def _check_sizes(images: Images, image: IntArray, size: IntArray) -> None:
    """Where the truth states no image sizes, the masks of an image must still agree."""
    first = np.zeros((2, len(images)), np.int64)
    first[:, image[::-1]] = size[:, ::-1]
    if (odd := (size != first[:, image]).any(axis=0)).any():
        at = image[odd.argmax()]
        (height, width), (other_height, other_width) = first[:, at], size[:, odd.argmax()]
        raise InputError(
            f"The image {quote(images.ids[at])} has masks of {width} × {height} and of "
            f"{other_width} × {other_height}. Scale masks back to the original image."
        )
