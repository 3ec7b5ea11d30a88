"""Formats with an XML or JSON file for each labelled photo, which states that photo's size."""

from collections.abc import Sequence
from pathlib import Path
from posixpath import dirname, join
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from ...arrays import IntArray
from ...data import ImageInfo
from ...data.file_names import PHOTO_SUFFIXES, base_name, has_suffix, stem
from ...errors import counted
from ..request import ReadRequest
from .data_yaml import data_yaml_in
from .folders import files_below, identified, refuse_namesakes, splits_in
from .lines import has_label_lines
from .paths import files_in, subfolder_or_self
from .photos import Photos, background_notes, size_if_readable

_BY_CHANCE = 0.05
_OVERHANG = 2  # Pixels by which a box may pass the edge of the image that it was drawn on.


class Sidecar(NamedTuple):
    """What one file says of its photo.

    Attributes:
        path: The file's own, from the data set's folder.
        stated_name: The photo's, which a renaming leaves out of date.
        reach: The largest x and y of its objects.
    """

    path: str
    stated_name: str
    size: tuple[int, int]
    reach: tuple[float, float] = 0, 0

    @property
    def name(self) -> str:
        stated, key = base_name(self.stated_name), stem(self.path)
        is_current = key == stem(stated) or (key == stated and has_suffix(stated, PHOTO_SUFFIXES))
        return join(dirname(self.path), stated) if is_current else self.path


class Pictured(NamedTuple):
    """An image for each sidecar, then one for each background photo."""

    images: list[ImageInfo]
    photos: Path | None
    notes: tuple[str, ...]


def sidecar_files(source: Path, suffix: str, request: ReadRequest) -> dict[str, Path]:
    """The files of the data set at `source`, by their paths from its folder of labels."""
    folder = subfolder_or_self(source, "annotations")
    # Deep in another format's folder, such files are strays.
    may_be_strays = request.format is None and not files_in(folder, (suffix,))
    if may_be_strays and (request.truth is not None or data_yaml_in(source)):
        return {}
    files = files_below(folder, (suffix,))
    holds_data_sets = any("/annotations/" in path.lower() for path in files)
    if not files or len(splits_in(files)) > 1 or (may_be_strays and holds_data_sets):
        return {}
    if may_be_strays and has_label_lines(subfolder_or_self(source, "labels")):
        return {}
    refuse_namesakes(files.values())
    return files


def photos_for(labels: Path, request: ReadRequest) -> Photos:
    """From the user's folder, else the one that goes with `Annotations`, else `labels`."""
    labels = labels.absolute()
    beside = (subfolder_or_self(labels.parent, name) for name in ("jpegimages", "images"))
    is_laid_out = labels.name.lower() == "annotations"
    found = next((each for each in beside if each != labels.parent), None) if is_laid_out else None
    folder = request.photos or found
    return Photos(folder or labels, are_among_labels=folder is None)


def pictured(sidecars: Sequence[Sidecar], photos: Photos, *, with_background: bool) -> Pictured:
    """Holds the files against the photos. A photo that no file is about has no objects."""
    found = [photos.find(each.name) for each in sidecars]
    images = [ImageInfo(0, each.name, *each.size) for each in sidecars]
    sure = [at for at, names in enumerate(found) if len(names) == 1]
    actual = [size_if_readable(photos.files[found[at][0]]) for at in sure]
    sizes, notes = _settled([sidecars[at] for at in sure], actual)
    for at, (width, height) in zip(sure, sizes.tolist(), strict=True):
        name = join(dirname(images[at].name), base_name(found[at][0]))
        images[at] = replace(images[at], name=name, width=width, height=height)
    if with_background:
        stale = (photos.find(join(dirname(s.path), base_name(s.stated_name))) for s in sidecars)
        taken = {name for own, other in zip(found, stale, strict=True) for name in own or other}
        bare = _unlabelled(photos, taken)
        images += [ImageInfo(0, name, *size_if_readable(photos.files[name])) for name in bare]
        notes += background_notes(len(bare), len(images))
    return Pictured(identified(images), photos.folder if photos.files else None, notes)


def _unlabelled(photos: Photos, taken: set[str]) -> list[str]:
    """Not the other copy of a photo; nor, among the labels, a folder of masks or drawn copies."""
    copies = {(dirname(name), stem(name)): name for name in [*photos.files, *taken]}
    folders = {dirname(name) for name in taken}
    return [
        name
        for name in copies.values()
        if name not in taken and (not photos.are_among_labels or dirname(name) in folders)
    ]


def reach_of(corners: ArrayLike) -> tuple[float, float]:
    """From boxes as two corners."""
    _, _, right, bottom = np.reshape(corners, (-1, 4)).max(axis=0, initial=0).tolist()
    return right, bottom


def _settled(
    sidecars: Sequence[Sidecar], measured: Sequence[tuple[int, int]]
) -> tuple[IntArray, tuple[str, ...]]:
    """Each photo's size, unless the boxes show that they were drawn at the size that is stated."""
    actual, stated, reach = (
        np.reshape(pairs, (-1, 2))
        for pairs in (measured, [s.size for s in sidecars], [s.reach for s in sidecars])
    )
    differs = (actual != stated).any(axis=1) & actual.all(axis=1) & stated.all(axis=1)
    fits_stated, fits_photo = ((reach <= size + _OVERHANG).all(axis=1) for size in (stated, actual))
    votes = (fits_stated.astype(int) - fits_photo) * differs
    if not votes.any():  # Boxes that all stay within a smaller size do not do so by chance.
        shares = (stated[differs] / actual[differs]).clip(max=1)
        votes = differs * (
            shares.prod() < _BY_CHANCE and np.allclose(shares, shares[:, ::-1], rtol=0.02)
        )
    keeps_stated = differs & (np.where(votes == 0, votes.sum(), votes) > 0)
    outcomes = {
        "The photos' sizes were taken.": differs & ~keeps_stated,
        "The boxes fit that size better, so predictions must be at that size too.": keeps_stated,
    }
    notes = tuple(
        # It names no file, because notes are uploaded even where the images' names are not.
        f"The size in {counted(rows.sum(), 'label file')} is not that of the photo, as with "
        f"{stated[rows.argmax()].tolist()} for {actual[rows.argmax()].tolist()}. {outcome}"
        for outcome, rows in outcomes.items()
        if rows.any()
    )
    return np.where((keeps_stated | ~actual.all(axis=1))[:, None], stated, actual), notes
