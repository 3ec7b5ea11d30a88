"""Finds a truth's classes by name."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from ..arrays import IntArray
from ..errors import InputError, examples, quote
from .catalog import Classes, ClassInfo, plain
from .file_names import composed
from .ids import UNKNOWN, Id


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
