"""Decides which of the truth's images each row is on."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...arrays import IntArray
from ...data import UNKNOWN, Annotations, Id, ImageInfo, Images, as_id
from ...data.catalog import names_in_rows
from ...data.file_names import FileIndex, folders_of
from ...data.ids import IdIndex, distinct_ids
from ...errors import InputError, counted, examples, quote


def join_images(annotations: Annotations, images: Images, *, by_name: bool = True) -> IntArray:
    """Each row's position in `images`. Refuses rows on other images."""
    own, column = annotations.images if by_name else None, annotations.image_ids
    has_names = own is not None and any(image.name for image in images)
    found = (_by_name(own or (), images) if has_names else images.index).find(column)
    if by_name and own is None and found.min(initial=0) == UNKNOWN:
        # One reading holds for all rows: a stem must never pass for another image's id.
        names = {key: str(key) for key in distinct_ids(column)}
        files = FileIndex((image.name for image in images), _without_zeros)
        as_names = IdIndex(_positions(names, files, images).items()).find(column)
        found = min(found, as_names, key=lambda positions: int((positions == UNKNOWN).sum()))
    if found.min(initial=0) == UNKNOWN:
        lost = np.flatnonzero(found == UNKNOWN)
        unknown = names_in_rows(column, lost, annotations.images)
        known = (image.name or image.id for image in images) if has_names else images.ids
        raise annotations.refuse(
            int(lost[0]),
            f"the truth lists no such image. This concerns {counted(len(lost), 'row')} on "
            f"{counted(len(unknown), 'image')} ({examples(unknown)}), while the truth's "
            f"images are {examples(known) or 'none'}. Check that both are of one split.",
        )
    return found


def _by_name(own: Sequence[ImageInfo], images: Images) -> IdIndex:
    """An index from a source's `own` numbering. Its ids decide only where it gives no name."""
    positions: dict[Id, int] = {}
    names: dict[Id, str] = {}
    for image in own:
        key = as_id(image.id)
        at = positions[key] = images.index.get(key)
        if image.name and (at == UNKNOWN or images.entries[at].name != image.name):
            names[key] = image.name
    if names:
        positions |= _positions(names, images.files, images)
    return IdIndex(positions.items())


def _positions(names: Mapping[Id, str], files: FileIndex, images: Images) -> dict[Id, int]:
    """The one image that each name stands for, or `UNKNOWN`."""
    # A source that gives no folder at all may have dropped them, as Ultralytics does.
    find = files.find if any(map(folders_of, names.values())) else files.namesakes
    positions: dict[Id, int] = {}
    taken_by: dict[int, Id] = {}
    for key, name in names.items():
        at, *others = find(name) or [UNKNOWN]
        if others:
            raise InputError(
                f"The predictions' {quote(name)} could be any of the truth's ids "
                f"{examples(images.ids[each] for each in (at, *others))}. Give the predictions "
                "the truth's subfolders, in their file names or on disk. Of Ultralytics' output, "
                "only the Results keep them."
            )
        if at != UNKNOWN and (first := taken_by.setdefault(at, key)) != key:
            raise InputError(
                f"The predictions' {quote(names[first])} and {quote(name)} are both about the "
                f"truth's {quote(images.entries[at].name)}. Give only those of one model and split."
            )
        positions[key] = at
    return positions


def _without_zeros(name: str) -> str:
    """An id that was made of a stem has lost its leading zeros."""
    return name.lstrip("0") or "0" if name.isdecimal() else name
