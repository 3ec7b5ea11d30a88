"""Finds the XML files of a Pascal VOC data set, or of one of the splits in its `ImageSets`."""

from pathlib import Path

from ..data.catalog import base_name, composed
from ..errors import InputError, counted, examples
from .files import by_stem, files_in, has_suffix, read_lines, short_name, subfolder_or_self

_XML, _TEXT = (".xml",), (".txt",)


def xml_files(source: Path) -> dict[str, Path]:
    """By stem. `source` is a root, a folder of XML, one such file, or a list in `ImageSets`."""
    if source.is_dir():
        return by_stem(files_in(subfolder_or_self(source, "annotations"), _XML))
    if has_suffix(source.name, _TEXT):
        above = source.resolve().parents[:2]
        roots = [folder.parent for folder in above if folder.name.lower() == "imagesets"]
        return _listed_files(source, subfolder_or_self(roots[0], "annotations")) if roots else {}
    return by_stem([source] if has_suffix(source.name, _XML) else [])


def split_notes(source: Path) -> tuple[str, ...]:
    """A sentence if `source` is the whole of a data set that has several splits."""
    folder = source.resolve()
    root = folder.parent if folder.name.lower() == "annotations" else folder
    splits = root / "ImageSets" / "Main"
    if not splits.is_dir() or len(files_in(splits, _TEXT)) < 2:
        return ()
    return (
        f"Every XML file of {root.name} was read, whatever its split. To score one split, give "
        "its list as the truth, such as ImageSets/Main/val.txt.",
    )


def _listed_files(listing: Path, folder: Path) -> dict[str, Path]:
    keys = dict.fromkeys(composed(base_name(line)) for line in read_lines(listing))
    if not keys:
        raise InputError(f"{short_name(listing)} lists no images. Give the list of another split.")
    files = by_stem(files_in(folder, _XML, deep=True))
    if lost := [key for key in keys if key not in files]:
        raise InputError(
            f"{short_name(listing)} lists {counted(len(lost), 'image')} with no XML file in "
            f"{short_name(folder)} ({examples(lost)}). Give the list of a split, which has one "
            "name a line, without a suffix."
        )
    return {key: files[key] for key in keys}
