"""The `data.yaml` that describes a YOLO data set."""

from pathlib import Path
from typing import Any

import msgspec

from ...data import Id
from ...data.file_names import PHOTO_SUFFIXES, base_name, has_suffix
from ...errors import InputError, examples, quote
from ..joining.class_names import names_by_id
from .documents import convert
from .paths import MIB, files_in, read_lines, read_text

YAML_SUFFIXES = ".yaml", ".yml"
LARGEST_YAML = 2 * MIB
DEEPEST_YAML = 32
MOST_CLASSES = 1_000_000
_VALIDATION = "val", "valid", "validation"
_STRAY_PREFIXES = "../", "data/"  # Roboflow's and CVAT's.


class _Fields(msgspec.Struct):
    path: str = ""
    names: list[str] | dict[int, str] | None = None
    nc: int = 0
    kpt_shape: tuple[int, int] | None = None


class DataYaml:
    """A file's whole `document`, and the checked `fields` that are not splits."""

    def __init__(self, file: Path) -> None:
        self.file, self.document = file, _load(file)
        keys = [key for key in _Fields.__struct_fields__ if key in self.document]
        given = {key: _flat(self.document, key, file) for key in keys}
        fields: _Fields = convert(given, _Fields, file.name)
        points, numbers = fields.kpt_shape or (1, 3)
        if points < 1 or numbers not in (2, 3):
            raise InputError(
                f"{file.name}: `kpt_shape` is {quote([points, numbers])}. Give the number of "
                "points, then 2 or 3."
            )
        if fields.nc > MOST_CLASSES:
            raise InputError(
                f"{file.name}: `nc` is {quote(fields.nc)}, and the limit is {MOST_CLASSES:,} "
                "classes. Correct it."
            )
        if fields.names and fields.nc not in (0, len(fields.names)):
            raise InputError(
                f"{file.name}: `nc` is {quote(fields.nc)}, but there are "
                f"{len(fields.names)} `names`. Correct either."
            )
        self.fields = fields

    @property
    def names(self) -> dict[Id, str]:
        return names_by_id(self.fields.names or [""] * self.fields.nc)

    def key_of(self, split: str | None) -> str | None:
        """The key that the file has for `split`, which is by default the one for validation."""
        keys = (split, *_VALIDATION) if split is None or split in _VALIDATION else (split,)
        return next((key for key in keys if key in self.document), None)

    def photos(self, split: str | None) -> list[Path]:
        if (key := self.key_of(split)) is None or key in _Fields.__struct_fields__:
            others = [name for name in ("test", "val", "train") if self.key_of(name)]
            cure = "Add it, or give the folder of labels"
            if others:
                cure = f"Pass `split` (--split): {examples(others)}"
            raise InputError(f"{self.file.name} has no split {quote(split or 'val')}. {cure}.")
        given = _flat(self.document, key, self.file)
        found: list[Path] = []
        for place in map(self._find, dict.fromkeys([given] if isinstance(given, str) else given)):
            if place.is_dir():
                found += files_in(place, PHOTO_SUFFIXES, deep=True)
            else:
                found += self._listed(place)
        if not found:
            raise InputError(
                f"{self.file.name}: `{key}` is {quote(given)}, which has no photos. "
                "Give their folder there, or read the folder of labels with `photos`."
            )
        return list(dict.fromkeys(found))

    def _listed(self, listing: Path) -> list[Path]:
        return [
            self._find(line, listing.parent)
            for line in read_lines(listing)
            if has_suffix(line, PHOTO_SUFFIXES) and not base_name(line).startswith(".")
        ]

    def _find(self, entry: str, *first: Path) -> Path:
        """Ultralytics counts from `path` or from its own folders."""
        here, root, entry = self.file.parent, _portable(self.fields.path), _portable(entry)
        roots = [*first, here / root]
        if root:
            roots += [here / "datasets" / root, Path(root), here]
        names = dict.fromkeys([entry, *map(entry.removeprefix, _STRAY_PREFIXES)])
        places = [each / name for each in roots for name in names]
        for place in places:
            if place.is_dir() or place.is_file():
                return place
        raise InputError(
            f"{self.file.name} names {quote(entry)}, which does not exist. Looked for "
            f"{examples(map(str, dict.fromkeys(places)))}. Correct it, or `path`."
        )


def data_yaml_in(folder: Path) -> Path | None:
    files = (folder / f"{name}{suffix}" for name in ("data", "dataset") for suffix in YAML_SUFFIXES)
    return next(filter(Path.is_file, files), None)


def _portable(path: str) -> str:
    return path.replace("\\", "/")


def _load(file: Path) -> dict[str, Any]:
    """Every scalar as text, so that a class called `no` or `007` keeps its name.

    Aliases stay references to one object, and tags are passed over.
    """
    import yaml

    text = read_text(file, LARGEST_YAML)
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > DEEPEST_YAML:
                raise yaml.YAMLError(f"it is nested deeper than the limit of {DEEPEST_YAML} levels")
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise InputError(f"{file.name} cannot be read as YAML: {cause}.") from None
    if not isinstance(document, dict):
        raise InputError(f"{file.name} holds {quote(document)}. It needs `val` and `names`.")
    return {key: value for key, value in document.items() if value not in ("", "~", "null", [])}


def _flat(document: dict[str, Any], key: str, file: Path) -> Any:
    """What is read is flat and fits in a file, so aliases cannot multiply the work."""
    value, place = document[key], f"{file.name}: `{key}`"
    items = value.values() if isinstance(value, dict) else value
    if not all(isinstance(item, str) for item in items):
        raise InputError(f"{place} is {quote(value)}. Give plain values, with no lists inside.")
    if sum(map(len, items)) > LARGEST_YAML:
        raise InputError(
            f"{place}: its aliases repeat more than {LARGEST_YAML // MIB} MiB of text, which is "
            "the limit. Give shorter values."
        )
    return value
