"""Small copies of photos to draw on. Nothing outside the folder of photos is ever opened."""

import io
import os
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ..data import ImageInfo
from ..data.file_names import PHOTO_SUFFIXES, FileIndex, folders_of, has_suffix
from ..inputs.files.folders import by_path
from ..inputs.files.photos import is_on_its_side

_LONGEST_SIDE = 560
_MOST_PIXELS = 80_000_000
_FORMATS = "JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000"
_LABEL_SUFFIXES = ".txt", ".xml", ".json"  # An image may be named after its label file.


class Thumbnail(NamedTuple):
    """A JPEG without metadata, and the width and height of the photo that it was made from."""

    jpeg: bytes
    size: tuple[int, int]


class Thumbnails:
    """Of the photos in one folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()

    def of(self, image: ImageInfo) -> Thumbnail | None:
        """None if the photo is missing, outside the folder, huge or corrupt."""
        if image.anonymous:  # Its id is a place in the loader, and no photo's name.
            return None
        try:
            places = (each.resolve() for each in self._places(image.name or str(image.id)))
            inside = (each for each in places if each.is_relative_to(self._folder))
            path = next(filter(Path.is_file, inside), None)
            return None if path is None else _shrink(path, image)
        except Exception:  # Pillow's decoders raise all kinds, and none is worth losing a report.
            return None

    def _places(self, name: str) -> Iterator[Path]:
        if not has_suffix(name, _LABEL_SUFFIXES):
            yield self._folder / name.replace("\\", "/")
        paths, index = self._index
        found = [paths[at] for at in index.find(name)]
        # A namesake in another subfolder is another photo.
        if len(found) == 1 and len({*folders_of(name)[:1], *folders_of(found[0])[:1]}) < 2:
            yield self._folder / found[0]

    @cached_property
    def _index(self) -> tuple[list[str], FileIndex]:
        """For labels that give other folders than the photos', or another suffix."""
        files = (Path(at, name) for at, _, names in os.walk(self._folder) for name in names)
        photos = (file for file in files if has_suffix(file.name, PHOTO_SUFFIXES))
        paths = list(by_path(photos, self._folder))
        return paths, FileIndex(paths)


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
            photo.draft("RGB", (_LONGEST_SIDE, _LONGEST_SIDE))
            shown = photo if labelled_as_stored else ImageOps.exif_transpose(photo)
            small = _in_colour(shown)
    small.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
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
