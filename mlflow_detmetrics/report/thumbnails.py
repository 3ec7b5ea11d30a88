"""Small copies of photos to draw on. Nothing outside the folder of photos is ever opened."""

import io
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..data import ImageInfo
from ..inputs.batches.pixels import LONGEST_SIDE
from ..inputs.files.photos import PhotoFinder, is_on_its_side

_MOST_PIXELS = 80_000_000
_FORMATS = "JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000"


class Thumbnail(NamedTuple):
    """A JPEG without metadata, and the width and height of the photo that it was made from."""

    jpeg: bytes
    size: tuple[int, int]


class Thumbnails:
    """Of the photos in one folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._finder = PhotoFinder(self._folder)

    def path(self, image: ImageInfo) -> Path | None:
        """None if the photo is missing, or outside the folder."""
        with suppress(OSError, ValueError, RuntimeError):  # A name that no file can have.
            places = (each.resolve() for each in self._finder.places(image))
            inside = (each for each in places if each.is_relative_to(self._folder))
            return next(filter(Path.is_file, inside), None)
        return None

    def of(self, image: ImageInfo) -> Thumbnail | None:
        """None also if the photo is huge or corrupt."""
        try:
            return _shrink(path, image) if (path := self.path(image)) else None
        except Exception:  # Pillow's decoders raise all kinds, and none is worth losing a report.
            return None


def _shrink(path: Path, image: ImageInfo) -> Thumbnail | None:
    from PIL import Image, ImageOps

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        with Image.open(path, formats=_FORMATS) as photo:
            width, height = photo.size
            if width * height > _MOST_PIXELS:
                return None
            turned = is_on_its_side(photo.getexif())
            labelled_as_stored = turned and (image.width - image.height) * (width - height) > 0
            photo.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))
            shown = photo if labelled_as_stored else ImageOps.exif_transpose(photo)
            small = _in_colour(shown)
    small.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    small.info.clear()
    small.save(file := io.BytesIO(), "JPEG", quality=70)
    is_swapped = (small.width - small.height) * (width - height) < 0
    return Thumbnail(file.getvalue(), (height, width) if is_swapped else (width, height))


def _in_colour(photo: Any) -> Any:
    """Deep greys, as of thermal and X-ray images, are scaled: converting alone would clip them."""
    if photo.mode.startswith(("I", "F")):
        grey = photo.convert("F")
        scale = 255 / (grey.getextrema()[1] or 1)
        photo = grey.point(lambda value: value * scale)
    return photo.convert("RGB")
