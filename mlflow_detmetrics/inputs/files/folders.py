"""Folders with a file for each image: which files count, and which image each stands for."""

from collections.abc import Collection, Iterable, Sequence
from os.path import commonprefix
from pathlib import Path

from msgspec.structs import replace

from ...data import ImageInfo, as_id
from ...data.file_names import base_name, composed, short_names, split_of, stem
from ...errors import InputError, quote
from .paths import files_in, short_name


def files_below(folder: Path, suffixes: Collection[str]) -> dict[str, Path]:
    """The files in `folder` and its subfolders, by their paths from there."""
    return by_path(files_in(folder, suffixes, deep=True), folder)


def by_path(files: Iterable[Path], root: Path) -> dict[str, Path]:
    depth = len(root.parts)
    return {"/".join(file.parts[depth:]): file for file in files}


def splits_in(paths: Collection[str]) -> set[str]:
    """The splits that subfolders are named after, if all these files are in subfolders."""
    folders = {path.rpartition("/")[0] for path in paths}
    parts = () if "" in folders else {part for folder in folders for part in folder.split("/")}
    return set(filter(None, map(split_of, parts)))


def refuse_namesakes(files: Iterable[Path]) -> None:
    """Within one folder, images are told apart by their stems."""
    found: dict[tuple[str, ...], Path] = {}
    for file in files:
        if (first := found.setdefault((*file.parts[:-1], stem(file.name)), file)) != file:
            raise InputError(
                f"{short_name(first)} and {short_name(file)} share the name "
                f"{quote(stem(file.name))}, by which images are told apart. Rename one of them."
            )


def identified(images: Sequence[ImageInfo], *, keep_folders: bool = False) -> list[ImageInfo]:
    """Gives ids to images that are named by their paths: their stems, unless those repeat."""
    stems = [stem(image.name) for image in images]
    if len(set(stems)) == len(stems):
        names = [image.name if keep_folders else base_name(image.name) for image in images]
        rows = zip(images, stems, names, strict=True)
        return [replace(image, id=as_id(key), name=name) for image, key, name in rows]
    # An id always has a folder, so that a bare file name cannot pass for one.
    # Some formats name a folder that all images share, and others do not.
    shared = commonprefix([image.name for image in images]).rfind("/") + 1  # noqa: RUF071
    paths = [composed(f"./{image.name[shared:]}") for image in images]
    ids = short_names(paths)
    if len(ids) < len(paths):
        twice = next(
            image.name for image, path in zip(images, paths, strict=True) if not ids.pop(path, None)
        )
        raise InputError(f"The image {quote(twice)} is listed twice. Keep one of the two.")
    return [
        replace(image, id=ids[path] if "/" in ids[path] else path)
        for image, path in zip(images, paths, strict=True)
    ]
