"""Finds photos, and reads their sizes without decoding them."""

import os
import struct
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ...data import ImageInfo
from ...data.file_names import PHOTO_SUFFIXES, FileIndex, folders_of, has_suffix
from ...errors import InputError, quote
from .folders import by_path, files_below
from .paths import short_name

_TIFF_WIDTH, _TIFF_HEIGHT, _ORIENTATION = 256, 257, 274
_ON_ITS_SIDE = 5, 6, 7, 8
_LABEL_SUFFIXES = ".txt", ".xml", ".json"  # An image may be named after its label file.


class Photos:
    """The photos in a folder and its subfolders. `files` has them by their paths from there."""

    def __init__(self, folder: Path, *, are_among_labels: bool = False) -> None:
        self.folder, self.files = folder, files_below(folder, PHOTO_SUFFIXES)
        self.are_among_labels = are_among_labels

    def find(self, name: str) -> list[str]:
        """The paths of the photos that an image or a label file of this name may be about."""
        paths, index = self._index
        return [paths[at] for at in index.find(name)]

    @cached_property
    def _index(self) -> tuple[list[str], FileIndex]:
        return list(self.files), FileIndex(self.files)


class PhotoFinder:
    """Finds the photo of a truth's image in one folder, which it lists only if it must."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, image: ImageInfo) -> Path | None:
        return next(filter(os.path.isfile, self.places(image)), None)

    def places(self, image: ImageInfo) -> Iterator[Path]:
        """Where it may be, likeliest first."""
        if image.anonymous:  # Its id is a place in the loader, and no photo's name.
            return
        name = image.name or str(image.id)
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


def checked_folder(photos: str | os.PathLike[str]) -> Path:
    """`photos` as an absolute path, which a later change of directory does not move."""
    if not os.path.isdir(folder := os.path.expanduser(photos)):  # noqa: PTH111, PTH112
        raise InputError(f"photos is {quote(folder)}, which is no folder. Give that of the images.")
    return Path(folder).resolve()


def common_folder(photos: Iterable[Path]) -> Path | None:
    """The deepest folder that holds them all, unless they share no more than a drive."""
    folders = [folder.resolve() for folder in {photo.parent for photo in photos}]
    shares_a_folder = len({folder.parts[:2] for folder in folders}) == 1
    return Path(os.path.commonpath(folders)) if shares_a_folder else None


def with_sizes(images: Sequence[ImageInfo], folder: Path | None) -> Sequence[ImageInfo]:
    """`images`, of which those without a size get that of their photo in `folder`."""
    if folder is None or all(image.width and image.height for image in images):
        return images
    photos = Photos(checked_folder(folder))

    def measured(image: ImageInfo) -> ImageInfo:
        if (image.width and image.height) or len(found := photos.find(image.name)) != 1:
            return image
        width, height = size_if_readable(photos.files[found[0]])
        return replace(image, width=width, height=height)

    return list(map(measured, images))


def background_notes(bare: int, photos: int) -> tuple[str, ...]:
    """A sentence if so many photos lack labels that they may be those of another split."""
    note = f"{bare:,} of {photos:,} photos have no label file, and count as background."
    return (note,) if bare > photos / 2 else ()


def size_if_readable(path: Path) -> tuple[int, int]:
    """0 by 0 for a damaged photo, which matters only if some fraction of its size is asked for."""
    try:
        return upright_size(path)
    except InputError:
        return 0, 0


def is_on_its_side(exif: Mapping[int, object]) -> bool:
    return exif.get(_ORIENTATION) in _ON_ITS_SIDE


def upright_size(path: Path) -> tuple[int, int]:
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
    # Ultralytics replaces Image.open with one that imports a decoder when a photo is unknown.
    except (OSError, ValueError, SyntaxError, ImportError, Image.DecompressionBombError) as error:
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
