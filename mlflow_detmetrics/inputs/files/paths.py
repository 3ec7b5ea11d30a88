"""Finds and reads the files of a data set."""

import os
from collections.abc import Collection
from pathlib import Path

from ...data.file_names import has_suffix
from ...errors import InputError

MIB = 1 << 20
LARGEST_TEXT = 64 * MIB


def user_path(path: str | os.PathLike[str]) -> Path:
    """`path` with `~` expanded. pathlib's own method raises on a name such as `~old`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def check_size(path: Path, limit: int) -> None:
    if (size := path.stat().st_size) > limit:
        raise InputError(
            f"{short_name(path)} has {size / MIB:,.1f} MiB, and the limit for such a file is "
            f"{limit // MIB:,} MiB. Check that it is the right file."
        )


def read_bytes(path: Path, limit: int) -> bytes:
    check_size(path, limit)
    return path.read_bytes()


def read_text(path: Path, limit: int = LARGEST_TEXT) -> str:
    try:
        text = read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{short_name(path)} is not UTF-8 ({error}). Save it as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{short_name(path)} holds null bytes, as UTF-16 does. Save it as UTF-8.")
    return text


def read_lines(path: Path) -> list[str]:
    """The lines that are not blank, without the spaces around them."""
    return list(filter(None, map(str.strip, read_text(path).splitlines())))


def short_name(path: Path) -> str:
    """A file with its folder, which is enough to find it by."""
    return f"{path.parent.name}/{path.name}".lstrip("/")


def origin_of(path: Path) -> str:
    """The name of a file or folder, also where it is given as `.`."""
    return path.resolve().name if path.name in ("", "..") else path.name


def files_in(folder: Path, suffixes: Collection[str], *, deep: bool = False) -> list[Path]:
    """The files with one of `suffixes` in either case, by name. Hidden ones are passed over."""
    found: list[Path] = []
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            found += files_in(folder / entry.name, suffixes, deep=True) if deep else []
        elif has_suffix(entry.name, suffixes):
            found.append(folder / entry.name)
    return found


def subfolder_or_self(folder: Path, name: str) -> Path:
    """The subfolder called `name`, in any case, if there is one."""
    named = [each for each in os.scandir(folder) if each.name.lower() == name and each.is_dir()]
    return Path(named[0]) if named else folder
