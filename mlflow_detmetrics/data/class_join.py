"""Decides which of the truth's classes each row is of. A name counts for more than an id."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError, counted, examples, quote
from .annotations import Annotations
from .arrays import IntArray
from .catalog import Classes, ClassInfo, names_in_rows, plain
from .file_names import composed
from .ids import UNKNOWN, Id, IdIndex, as_id, distinct_ids

ClassMap = Mapping[Any, Id] | Sequence[Id]


class ClassFinder:
    """Finds the truth's classes by name. `labels` holds the class of each of its objects."""

    def __init__(self, classes: Classes, labels: IntArray) -> None:
        self.classes, self._labels = classes, labels

    def named(self, name: str, key: Id | None = None) -> int:
        """The position of the class, or `UNKNOWN`. Among namesakes with objects, `key` picks."""
        exact, loose = self._by_name
        found = exact.get(composed(name)) or loose.get(plain(name)) or [UNKNOWN]
        if len(found) > 1:
            found = [at for at in found if self.objects[at]] or found[:1]
        if len(found) == 1:
            return found[0]
        if key is not None and (at := self.classes.index.get(key)) in found:
            return at
        raise InputError(
            f"The predictions' {quote(name)} could be any of the truth's ids "
            f"{examples(self.classes.ids[at] for at in found)}. Give those distinct names, or "
            "pass their ids as `class_map` (--class-map)."
        )

    def of(self, entry: ClassInfo) -> int:
        """The position of another source's class. Its id counts only where a name is lacking."""
        by_id = self.classes.index.get(entry.id)
        if not entry.name:
            return by_id
        is_unnamed = by_id != UNKNOWN and not self.classes.entries[by_id].name
        by_name = self.named(entry.name, entry.id)
        return by_id if by_name == UNKNOWN and is_unnamed else by_name

    def knows(self, name: str) -> bool:
        return plain(name) in self._by_name[1]

    @cached_property
    def objects(self) -> IntArray:
        """How many objects each class has."""
        return np.bincount(self._labels, minlength=len(self.classes))

    @cached_property
    def _by_name(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        exact, loose = defaultdict(list), defaultdict(list)
        for at, (entry, label) in enumerate(zip(self.classes, self.classes.labels, strict=True)):
            if entry.name or isinstance(entry.id, str):
                for name in {entry.name or label, label}:
                    exact[composed(name)].append(at)
                    loose[plain(name)].append(at)
        return exact, loose


def join_classes(
    annotations: Annotations, finder: ClassFinder, class_map: ClassMap | None = None
) -> IntArray:
    """Each detection's position among the truth's classes, or `UNKNOWN`."""
    own, classes = annotations.classes, finder.classes
    if class_map is not None:
        return look_up(annotations, _mapped(class_map, own or (), finder))
    if own is None and not isinstance(annotations.class_ids, np.ndarray):
        ids = distinct_ids(annotations.class_ids)
        own = [ClassInfo(key, _name_in(key, classes)) for key in ids]
    if own is None or not classes.have_names:
        return look_up(annotations, classes.index)
    return look_up(annotations, IdIndex((as_id(each.id), finder.of(each)) for each in own))


def look_up(annotations: Annotations, index: IdIndex) -> IntArray:
    """Each row's class in `index`, or `UNKNOWN`. Refuses numbers that cannot be ids."""
    found, ids = index.find(annotations.class_ids), annotations.class_ids
    if isinstance(ids, np.ndarray) and ids.dtype.kind == "f" and found.min(initial=0) == UNKNOWN:
        odd = (found == UNKNOWN) & (~np.isfinite(ids) | (ids != np.floor(ids)))
        if odd.any():
            raise annotations.refuse(
                int(odd.argmax()),
                f"the class id is {ids[odd.argmax()]}, which is not a whole number. Check that "
                "scores and class ids have not changed places.",
            )
    return found


def unknown_class_notes(annotations: Annotations, label: IntArray, noun: str) -> tuple[str, ...]:
    """A sentence about the rows whose class is `UNKNOWN`, if there are any."""
    if label.min(initial=0) != UNKNOWN:
        return ()
    lost = np.flatnonzero(label == UNKNOWN)
    unknown = names_in_rows(annotations.class_ids, lost, annotations.classes)
    return (
        f"Left out {counted(len(lost), noun)} of {counted(len(unknown), 'class')} that the "
        f"truth does not list: {examples(unknown, 10)}.",
    )


def _name_in(key: Id, classes: Classes) -> str:
    """Text that is no id of the truth can only be a name."""
    return key if isinstance(key, str) and classes.index.get(key) == UNKNOWN else ""


def _mapped(class_map: ClassMap, own: Sequence[ClassInfo], finder: ClassFinder) -> IdIndex:
    """Its keys are the source's `own` ids or names, and its values the truth's."""
    pairs = dict(class_map if isinstance(class_map, Mapping) else enumerate(class_map))
    texts = [target for target in pairs.values() if isinstance(target, str)]
    # Where some names are numbers, a number that names no class must not pass for an id.
    are_names = any(isinstance(as_id(text), int) and finder.knows(text) for text in texts)

    def position_of(target: Id) -> int:
        if isinstance(target, str) and (are_names or finder.knows(target)):
            return finder.named(target)
        return finder.classes.index.get(target)

    own_ids = {plain(entry.name): entry.id for entry in own if isinstance(as_id(entry.name), str)}
    return IdIndex(
        (as_id(own_ids.get(plain(str(source)), source)), position_of(target))
        for source, target in pairs.items()
    )
