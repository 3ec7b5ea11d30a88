"""Class names: the files that list them, and the classes of rows that are labelled by name."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..data.catalog import ClassInfo, plain
from ..data.ids import Id, as_id
from ..data.truth import ClassNames, names_by_id
from ..errors import InputError
from .data_yaml import YAML_SUFFIXES, DataYaml
from .files import read_text, user_path

NamesSource = ClassNames | str | os.PathLike[str]
NAMES_FILES = "classes.txt", "predefined_classes.txt", "_darknet.labels"


def read_names(source: NamesSource | None) -> dict[Id, str]:
    """Names by id, from a dict, a list, a `data.yaml`, or a file with one name a line."""
    if not isinstance(source, str | os.PathLike):
        return names_by_id(source)
    path = user_path(source)
    if path.suffix.lower() == ".json":
        raise InputError(
            f"{path.name} is JSON, and class names are not read from that. Give a data.yaml, a "
            "file with one name a line, or the names as a dict or a list."
        )
    try:
        if path.suffix.lower() in YAML_SUFFIXES:
            return DataYaml.read(path).names
        names = [line.strip() for line in read_text(path).strip().splitlines()]
    except OSError as error:
        raise InputError(f"The class names in {path} cannot be read: {error.strerror}.") from None
    if "" in names:
        raise InputError(
            f"{path.name} has a blank line after {names[names.index('') - 1]!r}, which leaves the "
            "ids of the names below in doubt. Remove it, or give that class a name."
        )
    return names_by_id(names)


def names_in(folder: Path) -> dict[Id, str]:
    """The names in the folder's `classes.txt`, or in its only `.names` file."""
    names = sorted(entry.name for entry in os.scandir(folder) if not entry.name.startswith("."))
    if usual := [name for name in names if name.lower() in NAMES_FILES]:
        return read_names(folder / usual[0])
    others = [name for name in names if name.lower().endswith(".names")]
    return read_names(folder / others[0]) if len(others) == 1 else {}


def listed_classes(names: Mapping[Id, str]) -> list[ClassInfo] | None:
    return [ClassInfo(*pair) for pair in names.items()] or None


def class_columns(labels: Sequence[Id], names: Mapping[Id, str]) -> dict[str, Any]:
    """`class_ids` and `classes` of rows whose label is an id or, if it is text, a name.

    A name has its id in `names`, or else is its own id.
    """
    id_of = {plain(name): key for key, name in names.items()}
    ids = {
        label: id_of.get(plain(label), as_id(label)) if isinstance(label, str) else label
        for label in set(labels)
    }
    own = {key: label if isinstance(label, str) else "" for label, key in ids.items()}
    classes = own | dict(names)
    return {
        "class_ids": list(map(ids.__getitem__, labels)),
        "classes": listed_classes(classes) if any(classes.values()) else None,
    }
