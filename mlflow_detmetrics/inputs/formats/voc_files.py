"""Finds the XML files of a Pascal VOC data set, or of one of the splits in its `ImageSets`."""

from pathlib import Path
from typing import NamedTuple

from ...data.file_names import FileIndex, has_suffix
from ...errors import InputError, counted, examples, quote
from ..files.folders import files_below
from ..files.paths import files_in, read_lines, short_name, subfolder_or_self
from ..files.sidecars import photos_for, sidecar_files
from ..request import ReadRequest

_XML, _TEXT = ".xml", ".txt"
_ALL_SPLITS = (
    "Every XML file was read, whatever its split. To score one split, pass `split` (--split), "
    "or give its list as the truth, such as ImageSets/Main/val.txt."
)


class VocFiles(NamedTuple):
    """The XML `files` by their paths from `folder`.

    Attributes:
        unlabelled: The names that a list gives of images without XML. None for a whole folder.
    """

    folder: Path
    files: dict[str, Path]
    unlabelled: list[str] | None = None
    notes: tuple[str, ...] = ()


def voc_files(source: Path, request: ReadRequest) -> VocFiles | None:
    """`source` is a root, a folder of XML, one such file, or a list in `ImageSets`."""
    if has_suffix(source.name, (_XML,)) and not source.is_dir():
        return VocFiles(source.parent, {source.name: source}, [])
    if source.is_dir():
        folder, lists = subfolder_or_self(source, "annotations"), _lists(source)
        if request.split is not None and lists:
            return _listed(_chosen(lists, request.split), folder, request)
        files = sidecar_files(source, _XML, request)
        notes = (_ALL_SPLITS,) if len(lists) > 1 else ()
        return VocFiles(folder, files, notes=notes) if files else None
    above = source.resolve().parents[:2] if has_suffix(source.name, (_TEXT,)) else ()
    roots = [folder.parent for folder in above if folder.name.lower() == "imagesets"]
    return _listed(source, subfolder_or_self(roots[0], "annotations"), request) if roots else None


def _lists(source: Path) -> dict[str, Path]:
    """The lists of images, by the name of their split."""
    folder = source.resolve()
    root = folder.parent if folder.name.lower() == "annotations" else folder
    if (sets := subfolder_or_self(root, "imagesets")) == root:
        return {}
    return {file.stem: file for file in files_in(subfolder_or_self(sets, "main"), (_TEXT,))}


def _chosen(lists: dict[str, Path], split: str) -> Path:
    if split not in lists:
        raise InputError(
            f"split is {quote(split)}, and ImageSets has no such list. It has "
            f"{examples(sorted(lists, key=lambda name: '_' in name))}."
        )
    return lists[split]


def _listed(listing: Path, folder: Path, request: ReadRequest) -> VocFiles:
    if not (keys := dict.fromkeys(read_lines(listing))):
        raise InputError(f"{short_name(listing)} lists no images. Give the list of another split.")
    files = files_below(folder, (_XML,))
    names, index = list(files), FileIndex(files)
    found = {key: index.find(f"{key}{_XML}") for key in keys}
    if doubtful := [key for key in keys if len(found[key]) > 1]:
        raise InputError(
            f"{short_name(listing)} lists {quote(doubtful[0])}, which could be any of "
            f"{examples(names[at] for at in found[doubtful[0]])}. List it with its subfolder."
        )
    bare = [key for key in keys if not found[key]]
    photos = photos_for(folder, request) if bare else None
    if lost := [key for key in bare if photos and len(photos.find(f"{key}{_XML}")) != 1]:
        raise InputError(
            f"{short_name(listing)} lists {counted(len(lost), 'image')} with no XML file in "
            f"{short_name(folder)} and no photo ({examples(lost)}). Give the list of a split, "
            "which has one name a line, without a suffix."
        )
    chosen = {names[at]: files[names[at]] for key in keys for at in found[key]}
    return VocFiles(folder, chosen, [f"{key}{_XML}" for key in bare])
