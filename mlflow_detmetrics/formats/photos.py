"""Finds photos, and reads their sizes without decoding them."""

import os
import struct
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..data.catalog import ImageInfo, stem
from ..data.ids import as_id
from ..errors import InputError
from .files import by_stem, files_in, short_name

_KINDS = "avif bmp dng gif heic heif jfif jp2 jpeg jpg mpo pgm png ppm tif tiff webp"
PHOTO_SUFFIXES = frozenset(f".{kind}" for kind in _KINDS.split())
_TIFF_WIDTH, _TIFF_HEIGHT, _ORIENTATION = 256, 257, 274
_ON_ITS_SIDE = 5, 6, 7, 8


def photos_in(folder: Path) -> dict[str, Path]:
    return by_stem(files_in(folder, PHOTO_SUFFIXES, deep=True))


def common_folder(photos: Iterable[Path]) -> Path | None:
    """The deepest folder that holds them all, unless they share no more than a drive."""
    folders = [folder.resolve() for folder in {photo.parent for photo in photos}]
    shares_a_folder = len({folder.parts[:2] for folder in folders}) == 1
    return Path(os.path.commonpath(folders)) if shares_a_folder else None


def describe_photos(photos: Mapping[str, Path]) -> list[ImageInfo]:
    return [ImageInfo(as_id(key), path.name, *_upright_size(path)) for key, path in photos.items()]


def with_sizes(images: Iterable[ImageInfo], folder: Path | None) -> list[ImageInfo]:
    """`images`, of which those without a size get that of their photo in `folder`."""
    photos = {} if folder is None else photos_in(folder)

    def measured(image: ImageInfo) -> ImageInfo:
        if (image.width and image.height) or not (photo := photos.get(stem(image.name))):
            return image
        width, height = _upright_size(photo)
        return replace(image, name=photo.name, width=width, height=height)

    return list(map(measured, images))


def is_on_its_side(exif: Mapping[int, object]) -> bool:
    return exif.get(_ORIENTATION) in _ON_ITS_SIDE


def _upright_size(path: Path) -> tuple[int, int]:
    """Width and height as a viewer shows the photo, which is how it was labelled."""
    from PIL import Image

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            with Image.open(path) as photo:
                exif = _exif(photo)
                is_tiff = photo.format == "TIFF"  # Some Pillow releases turn its size themselves.
                width, height = (exif[_TIFF_WIDTH], exif[_TIFF_HEIGHT]) if is_tiff else photo.size
                return (height, width) if is_on_its_side(exif) else (width, height)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            f"The size of {short_name(path)} cannot be read ({error}). Replace or remove the photo."
        ) from None


def _exif(photo: Any) -> Mapping[int, Any]:
    """Nothing if the block is damaged: viewers then show the photo as it is stored."""
    from PIL import Image

    try:
        return Image.Image.getexif(photo)  # PNG's own method decodes every pixel.
    except (SyntaxError, struct.error):
        return {}
