"""Turns an image as a model gets it back into one that a person can look at."""

import io
from typing import Any

import numpy as np

from ...arrays import Array
from ...arrays.tensors import to_numpy
from ...errors import InputError

LONGEST_SIDE = 960
_IMAGENET_MEAN, _IMAGENET_SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


def as_rows(image: Any) -> Array:
    """`(H, W, 1 or 3)`, from a PIL image, or an array or tensor with its channels first or last."""
    pixels = to_numpy(image)
    pixels = pixels[None] if pixels.ndim == 2 else pixels
    if pixels.ndim != 3:
        raise InputError(f"An image has the shape {pixels.shape}, not (C, H, W) or (H, W, C).")
    pixels = np.moveaxis(pixels, 0, -1) if pixels.shape[0] < pixels.shape[2] else pixels
    return pixels[..., : 3 if pixels.shape[2] >= 3 else 1]


def corner_of(image: Any) -> bytes:
    """A few values from where a batch adds no padding. Only they leave the GPU."""
    return to_numpy(image[:16, :16, ...][..., :16] if hasattr(image, "shape") else image).tobytes()


def without_padding(pixels: Array, aspect: float) -> Array:
    """Plain margins go if that gives the original's proportions. Else the image was stretched."""
    is_content = (pixels != pixels[-1, -1]).any(axis=2)
    if not is_content.any():
        return pixels
    (top, bottom), (left, right) = (
        np.flatnonzero(is_content.any(axis))[[0, -1]] for axis in (1, 0)
    )
    readings = pixels, pixels[: bottom + 1, : right + 1], pixels[top : bottom + 1, left : right + 1]
    fits = (each for each in readings if abs(each.shape[1] / each.shape[0] / aspect - 1) < 0.03)
    return next(fits, pixels)


def as_jpeg(pixels: Array) -> bytes:
    from PIL import Image

    photo = Image.fromarray(np.broadcast_to(_as_bytes(pixels), (*pixels.shape[:2], 3)))
    photo.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    photo.save(file := io.BytesIO(), "JPEG", quality=80)
    return file.getvalue()


def _as_bytes(pixels: Array) -> Array:
    """Undoes the usual normalisations. Any other is stretched from black to white."""
    if pixels.dtype == np.uint8:
        return pixels
    pixels = np.nan_to_num(pixels.astype(np.float32))
    stretched = (pixels - pixels.min()) / (np.ptp(pixels) or 1)
    readings = pixels, (pixels + 1) / 2, pixels * _IMAGENET_SPREAD + _IMAGENET_MEAN, stretched
    fitting = next(each for each in readings if each.min() > -0.01 and each.max() < 1.01)
    return (255 * fitting.clip(0, 1)).round().astype(np.uint8)
