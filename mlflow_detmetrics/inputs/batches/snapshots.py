"""Keeps a few of an epoch's images as photos: the same few, in whichever order they come."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ...arrays.tensors import to_numpy
from ...data import UNKNOWN, Id, Truth
from ...errors import InputError
from .pixels import as_jpeg, as_rows, corner_of, without_padding
from .rows import Batch, Snapshot

FEW = 4


class Camera:
    """Photographs each image whose lot is among the lowest few so far."""

    def __init__(self, truth: Truth | None) -> None:
        self._truth, self._lowest = truth, list[bytes]()

    def snapshots(
        self, batch: Batch, images: Sequence[Any], targets: Sequence[Mapping[str, Any]]
    ) -> dict[int, Snapshot]:
        if len(images) != len(batch.image_ids):
            raise InputError(f"There are {len(images)} images for {len(batch.image_ids)} targets.")
        taken = {}
        for at, (key, target) in enumerate(zip(batch.image_ids, targets, strict=True)):
            objects, known = _objects_in(batch, at), self._position(key, batch.file_names[at])
            has_objects, size = bool(objects), (0, 0)
            if self._truth is not None and known != UNKNOWN:
                entry, (first, last) = (
                    self._truth.images.entries[known],
                    self._truth.image_offsets[known : known + 2],
                )
                has_objects, size = bool(last > first), (entry.width, entry.height)
            identity = (objects, corner_of(images[at])) if key is None else key
            drawn = lot(identity, has_objects=has_objects)
            if (lowest := sorted({*self._lowest, drawn})[:FEW]) != self._lowest:
                self._lowest, taken[at] = lowest, _snapshot(drawn, images[at], target, size)
        return taken

    def _position(self, key: Id | None, name: str) -> int:
        if self._truth is None or key is None:
            return UNKNOWN
        named = self._truth.images.files.find(name) if name else []
        return named[0] if named else self._truth.images.index.get(key)


def lot(identity: object, *, has_objects: bool) -> bytes:
    """An arbitrary but fixed place among the images. Those with nothing to find come last."""
    return bytes([not has_objects]) + hashlib.sha256(ascii(identity).encode()).digest()


def lowest_lots(snapshots: Iterable[tuple[int, Snapshot]]) -> dict[int, Snapshot]:
    return dict(sorted(snapshots, key=lambda each: each[1])[:FEW])


def _objects_in(batch: Batch, at: int) -> list[Any]:
    """One image's shapes, without the padding rows, which depend on the batch."""
    if batch.objects is None:
        return []
    rows = batch.objects.of_images(np.array([at]))
    is_blank = ~rows.columns["boxless"] & ~rows.columns["boxes"].any(axis=1)
    rows = rows.without(is_blank | (rows.columns["labels"] < 0))
    return [each for stacked in rows.shapes.values() for each in stacked.tolist()]


def _snapshot(lot: bytes, image: Any, target: Mapping[str, Any], size: tuple[int, int]) -> Snapshot:
    """`size` is the truth's width and height, or 0. A target has height first."""
    pixels = as_rows(image)
    height, width = map(int, to_numpy(target.get("size", pixels.shape[:2])).ravel())
    pixels = pixels[:height, :width]
    if not all(size):
        height, width = map(int, to_numpy(target.get("orig_size", pixels.shape[:2])).ravel())
        size = width, height
    return Snapshot(lot, as_jpeg(without_padding(pixels, size[0] / size[1])), size)
