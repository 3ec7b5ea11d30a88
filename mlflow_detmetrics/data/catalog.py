"""The images and the classes of a data set, each in order of id."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from ..arrays import Array, IntArray
from ..errors import InputError, quote
from .file_names import FileIndex, composed, is_location, stem, without_location
from .ids import Id, IdColumn, IdIndex, as_id, distinct_ids, id_order


class ImageInfo(msgspec.Struct, frozen=True, omit_defaults=True):
    """An image. The name is its file's; a size of 0 is unknown.

    `fields` holds what it can be sliced by, such as the weather or the camera.
    LVIS also lists the classes that are known to be absent, and those that are labelled in part.
    An `anonymous` image came with neither id nor name, and its id is only its place in the loader.
    """

    id: Id
    name: str = ""
    width: int = 0
    height: int = 0
    absent_classes: tuple[Id, ...] | None = None
    partial_classes: tuple[Id, ...] = ()
    fields: dict[str, Any] = {}
    anonymous: bool = False


class ClassInfo(msgspec.Struct, frozen=True, omit_defaults=True):
    """A class. LVIS gives each a frequency: `r`are, `c`ommon or `f`requent."""

    id: Id
    name: str = ""
    frequency: str = ""


Entry = TypeVar("Entry", ImageInfo, ClassInfo)


class Catalog(Generic[Entry]):
    """Entries in order of id. Columns refer to an entry by its position here."""

    def __init__(self, entries: Iterable[Entry], origin: str) -> None:
        by_id: dict[Id, Entry] = {}
        for entry in entries:
            key = as_id(entry.id)
            first = by_id.setdefault(key, entry)
            if first.name != entry.name:
                raise InputError(
                    f"{origin}: {quote(first.name)} and {quote(entry.name)} both have the id "
                    f"{quote(key)}. Give each an id of its own."
                )
        self.ids: tuple[Id, ...] = tuple(sorted(by_id, key=id_order))
        self.entries: tuple[Entry, ...] = tuple(by_id[key] for key in self.ids)

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    def __getstate__(self) -> dict[str, object]:
        return {"ids": self.ids, "entries": self.entries}  # The index can be large.

    @cached_property
    def index(self) -> IdIndex:
        """Finds positions by id."""
        return IdIndex(zip(self.ids, range(len(self)), strict=True))


class Images(Catalog[ImageInfo]):
    """The images of a data set."""

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """What tells the images apart wherever the data set is moved: stems, or else ids."""
        stems = tuple(stem(without_location(image.name)) for image in self)
        are_distinct = all(stems) and len(set(stems)) == len(stems)
        return stems if are_distinct else tuple(map(str, self._public_ids))

    @cached_property
    def public(self) -> list[ImageInfo]:
        """The images as they may be uploaded: without links and local folders."""
        return [
            msgspec.structs.replace(
                image, id=key, name=without_location(image.name), fields=sliceable(image.fields)
            )
            for key, image in zip(self._public_ids, self, strict=True)
        ]

    @cached_property
    def _public_ids(self) -> list[Id]:
        """Still distinct and in order, because the order of ids ranks equal scores."""
        ids = [as_id(without_location(key)) if isinstance(key, str) else key for key in self.ids]
        if "" not in ids and ids == sorted(set(ids), key=id_order):
            return ids
        digits = len(str(len(ids)))
        return [f"{at:0{digits}}-{key}" for at, key in enumerate(ids)]

    @cached_property
    def files(self) -> FileIndex:
        """Finds positions by file name."""
        return FileIndex(image.name for image in self)

    @cached_property
    def by_name(self) -> dict[Any, list[int]]:
        """Positions by the very name that the truth gives."""
        positions: dict[Any, list[int]] = {}
        for at, image in enumerate(self):
            if image.name:
                positions.setdefault(image.name, []).append(at)
        return positions

    @property
    def are_anonymous(self) -> bool:
        return bool(self.entries) and self.entries[0].anonymous

    @cached_property
    def field_names(self) -> list[str]:
        return sorted({name for image in self for name in image.fields})

    @cached_property
    def alphabetical_ranks(self) -> IntArray:
        """Each image's place in an order that does not depend on ids."""
        return alphabetical_ranks(self.keys)


class Classes(Catalog[ClassInfo]):
    """The classes of a data set. Their names have one spelling for accents."""

    def __init__(self, entries: Iterable[ClassInfo], origin: str) -> None:
        replace = msgspec.structs.replace
        super().__init__((replace(entry, name=composed(entry.name)) for entry in entries), origin)

    @cached_property
    def have_names(self) -> bool:
        return any(entry.name or isinstance(entry.id, str) for entry in self)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """A distinct name for each class: one that is shared is followed by the id."""
        labels = [entry.name or str(key) for key, entry in zip(self.ids, self, strict=True)]
        while len(uses := Counter(labels)) < len(labels):
            labels = [
                f"{label} ({key})" if uses[label] > 1 else label
                for key, label in zip(self.ids, labels, strict=True)
            ]
        return tuple(labels)

    @cached_property
    def frequencies(self) -> Array:
        return np.array([entry.frequency[:1] for entry in self], "U1")

    def rows(self, columns: Mapping[str, Sequence[Any]]) -> dict[str, dict[str, Any]]:
        """Turn named columns of one value per class into a dict per class name."""
        rows = zip(self.labels, *columns.values(), strict=True)
        return {label: dict(zip(columns, row, strict=True)) for label, *row in rows}


def listed_classes(names: Mapping[Id, str]) -> list[ClassInfo] | None:
    return [ClassInfo(*pair) for pair in names.items()] or None


def names_of(entries: Iterable[Entry] | None) -> dict[Id, str]:
    """The names of a source's own images or classes, by id. A missing one is empty."""
    return {as_id(entry.id): entry.name for entry in entries or ()}


def names_in_rows(column: IdColumn, rows: IntArray, own: Sequence[Entry] | None) -> list[Id]:
    """The distinct ids in `rows`, by name where the source's `own` entries name them."""
    chosen = column[rows] if isinstance(column, np.ndarray) else [column[row] for row in rows]
    names = names_of(own)
    return [names.get(key) or key for key in distinct_ids(chosen)]


def plain(name: str) -> str:
    """One spelling for a class name's accents and spaces."""
    return composed(" ".join(name.split()))


def sliceable(fields: Mapping[Any, Any]) -> dict[str, Any]:
    """The fields that hold one number, flag or text. Links and paths stay out of the evidence."""
    return {
        str(name): value
        for name, value in fields.items()
        if (isinstance(value, int | float) and abs(value) < 2**63)
        or (isinstance(value, str) and not is_location(value))
    }


def pixels(side: float | None) -> int:
    """An image's width or height, or 0 for one that cannot be."""
    return round(side) if side and 0 < side < 2**31 else 0


def alphabetical_ranks(names: Sequence[Any]) -> IntArray:
    """The place of each name when they are sorted."""
    return np.argsort(np.array(sorted(range(len(names)), key=names.__getitem__), np.int64))
