"""Class names: the files that list them, and the classes of rows that are labelled by name."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from ...data import Id, Truth, as_id
from ...data.catalog import listed_classes, plain
from ...errors import InputError, quote
from ..joining.class_names import ClassNames, as_list, names_by_id
from ..joining.classes import ClassMap
from .data_yaml import YAML_SUFFIXES, DataYaml, data_yaml_in
from .documents import decode, first_keys
from .paths import read_text, user_path

NamesSource = ClassNames | str | os.PathLike[str]
ClassMapSource = ClassMap | str | os.PathLike[str]
NAMES_FILES = "classes.txt", "predefined_classes.txt", "_darknet.labels"
_NOTES = "notes.json"


class _Category(Struct):
    id: int | float | str
    name: str | int | float | None = None


class _Notes(Struct):
    categories: list[_Category]


def read_names(source: NamesSource | None) -> ClassNames | None:
    """A list or a dict as it is, or the names in a file. A list counts its ids from 0."""
    if source is None or isinstance(source, Mapping):
        return source
    if not isinstance(source, str | os.PathLike):
        if not np.iterable(source):
            raise InputError(f"class_names is {quote(source)}. Give a list, a dict or a path.")
        return list(map(str, source))
    path = user_path(source)
    try:
        if _is_notes(path):
            listed = decode(path, lambda _: _Notes).categories
            return {as_id(each.id): str(each.name) for each in listed if each.name is not None}
        if path.suffix.lower() in YAML_SUFFIXES:
            names = DataYaml(path).names
            return as_list(names) or names
        return _lines_of(path)
    except OSError as error:
        raise InputError(f"The class names in {path} cannot be read: {error.strerror}.") from None


def read_class_map(source: ClassMapSource | None) -> ClassMap | None:
    if isinstance(source, os.PathLike) or (isinstance(source, str) and "." in source):
        return read_names(source)
    if isinstance(source, np.ndarray):
        return source.tolist()
    if isinstance(source, str) or not isinstance(source, Mapping | Sequence | None):
        raise InputError(
            f"class_map is {quote(source)}. Give a dict from the model's class ids to the "
            "truth's ids or names, a list of names, or the path of a file that lists them."
        )
    return source


def names_for(labels: Path, truth: Truth | None) -> dict[Id, str]:
    """The names that go with a folder of labels: among them, or else from a file above them.

    For predictions, a file above is another program's unless it has some name of the truth's.
    """
    labels = labels.resolve()
    if among := _names_file_in(labels):
        return names_by_id(read_names(among))
    beside = (
        labels.parent / n for n in (f"{labels.name}.names", _NOTES, "classes.txt", "obj.names")
    )
    nearest = next((f for f in beside if f.is_file() and (f.name != _NOTES or _is_notes(f))), None)
    above = map(data_yaml_in, labels.parents[:2])
    if (file := next(filter(None, [data_yaml_in(labels), nearest, *above]), None)) is None:
        return {}
    if truth is None:
        return names_by_id(read_names(file))
    with suppress(InputError):
        if any(map(truth.class_finder.knows, (names := names_by_id(read_names(file))).values())):
            return names
    return {}


def class_columns(
    labels: Sequence[Id], names: Mapping[Id, str], also: Sequence[str] = ()
) -> dict[str, Any]:
    """`class_ids` and `classes` of rows whose label is an id or, if it is text, a name.

    A name has its id in `names`, or else is its own id. `also` are names without rows.
    """
    id_of = {plain(name): key for key, name in names.items()}
    ids = {
        label: id_of.get(plain(label), as_id(plain(label))) if isinstance(label, str) else label
        for label in {*labels, *also}
    }
    own = {key: plain(label) if isinstance(label, str) else "" for label, key in ids.items()}
    classes = own | dict(names)
    return {
        "class_ids": list(map(ids.__getitem__, labels)),
        "classes": listed_classes(classes) if any(classes.values()) else None,
        "has_class_ids": bool(names) or not own or not all(own.values()),
    }


def _lines_of(path: Path) -> list[str]:
    if path.suffix.lower() == ".json":
        raise InputError(
            f"{path.name} is JSON without `categories`. Give a data.yaml, a file with one name a "
            "line, or the names as a dict or a list."
        )
    names = [line.strip() for line in read_text(path).strip().splitlines()]
    if "" in names:
        raise InputError(
            f"{path.name} has a blank line after {names[names.index('') - 1]!r}, which leaves the "
            "ids of the names below in doubt. Remove it, or give that class a name."
        )
    return names


def _is_notes(path: Path) -> bool:
    """Label Studio keeps the ids here. Its `classes.txt` can be in another order."""
    return path.suffix.lower() == ".json" and "categories" in first_keys(path)


def _names_file_in(folder: Path) -> Path | None:
    names = sorted(entry.name for entry in os.scandir(folder) if not entry.name.startswith("."))
    if _is_notes(folder / _NOTES):
        return folder / _NOTES
    if usual := [name for name in names if name.lower() in NAMES_FILES]:
        return folder / usual[0]
    others = [name for name in names if name.lower().endswith(".names")]
    return folder / others[0] if len(others) == 1 else None
