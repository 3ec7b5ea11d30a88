"""Keeps a few of an epoch's images as photos: the same few, in whichever order they come."""

import hashlib
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ...arrays import Array
from ...arrays.tensors import to_numpy
from ...errors import InputError
from .rows import Batch, Snapshot

FEW = 4
_LONGEST_SIDE = 960
_IMAGENET_MEAN, _IMAGENET_SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


class Camera:
    """Photographs each image whose lot is among the lowest few so far."""

    def __init__(self) -> None:
        self._lowest: list[bytes] = []

    def snapshots(
        self, batch: Batch, images: Sequence[Any], targets: Sequence[Mapping[str, Any]]
    ) -> dict[int, Snapshot]:
        if len(images) != len(batch.image_ids):
            raise InputError(f"There are {len(images)} images for {len(batch.image_ids)} targets.")
        taken = {}
        for at, target in enumerate(targets):
            lot = _lot_of(batch, at)
            if (lowest := sorted({*self._lowest, lot})[:FEW]) != self._lowest:
                self._lowest, taken[at] = lowest, _snapshot(lot, images[at], target)
        return taken


def lot(identity: object, *, has_objects: bool) -> bytes:
    """An arbitrary but fixed place among the images. Those with nothing to find come last."""
    return bytes([not has_objects]) + hashlib.sha256(ascii(identity).encode()).digest()


def lowest_lots(snapshots: Iterable[tuple[int, Snapshot]]) -> dict[int, Snapshot]:
    return dict(sorted(snapshots, key=lambda each: each[1])[:FEW])


def _lot_of(batch: Batch, at: int) -> bytes:
    """By the image's id, or else by its objects. Padding rows depend on the batch."""
    if batch.objects is None:
        return lot(batch.image_ids[at], has_objects=True)
    rows = batch.objects.of_images(np.array([at]))
    rows = rows.without(rows.columns["labels"] < 0)
    shapes = [each.tolist() for stacked in rows.shapes.values() for each in stacked[:1, None]]
    key = batch.image_ids[at]
    return lot(shapes if key is None else key, has_objects=rows.counts[0] > 0)


def _snapshot(lot: bytes, image: Any, target: Mapping[str, Any]) -> Snapshot:
    """A target's `size` is the image's without padding, and `orig_size` the frame of its boxes."""
    from PIL import Image

    pixels = np.asarray(image) if isinstance(image, Image.Image) else to_numpy(image)
    pixels = pixels[None] if pixels.ndim == 2 else pixels
    if pixels.ndim != 3:
        raise InputError(f"An image has the shape {pixels.shape}, not (C, H, W) or (H, W, C).")
    pixels = np.moveaxis(pixels, 0, -1) if pixels.shape[0] < pixels.shape[2] else pixels
    height, width = map(int, to_numpy(target.get("size", pixels.shape[:2])).ravel())
    pixels = pixels[:height, :width, : 3 if pixels.shape[2] >= 3 else 1]
    photo = Image.fromarray(np.broadcast_to(_as_bytes(pixels), (*pixels.shape[:2], 3)))
    photo.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    photo.save(file := io.BytesIO(), "JPEG", quality=80)
    height, width = map(int, to_numpy(target.get("orig_size", pixels.shape[:2])).ravel())
    return Snapshot(lot, file.getvalue(), (width, height))


def _as_bytes(pixels: Array) -> Array:
    """Undoes the usual normalisations. Any other is stretched from black to white."""
    if pixels.dtype == np.uint8:
        return pixels
    pixels = np.nan_to_num(pixels.astype(np.float32))
    stretched = (pixels - pixels.min()) / (np.ptp(pixels) or 1)
    readings = pixels, (pixels + 1) / 2, pixels * _IMAGENET_SPREAD + _IMAGENET_MEAN, stretched
    fitting = next(each for each in readings if each.min() > -0.01 and each.max() < 1.01)
    return (255 * fitting.clip(0, 1)).round().astype(np.uint8)
