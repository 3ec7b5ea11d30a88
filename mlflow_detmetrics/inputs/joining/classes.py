"""Decides which of the truth's classes each row is of. A name counts for more than an id."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...arrays import IntArray
from ...data import UNKNOWN, Annotations, Classes, ClassInfo, Id, as_id
from ...data.catalog import names_in_rows, plain
from ...data.class_finder import ClassFinder
from ...data.ids import IdIndex, distinct_ids
from ...errors import counted, examples

ClassMap = Mapping[Any, Id] | Sequence[Id]


def class_index(
    annotations: Annotations, finder: ClassFinder, class_map: ClassMap | None = None
) -> IdIndex:
    """Finds the position among the truth's classes of each of the detections' class ids."""
    own, classes = annotations.classes, finder.classes
    if class_map is not None:
        return mapped_classes(class_map, own or (), finder)
    if own is None and not isinstance(annotations.class_ids, np.ndarray):
        ids = distinct_ids(annotations.class_ids)
        own = [ClassInfo(key, _name_in(key, classes)) for key in ids]
    if own is None or not classes.have_names:
        return classes.index
    return IdIndex((as_id(each.id), finder.of(each)) for each in own)


def renumbering(index: IdIndex, classes: Classes) -> dict[int, Id]:
    """The truth's id for each number in `index`, or nothing if every one is its own."""
    known = {} if index is classes.index else index.known()
    ids = {key: classes.ids[at] for key, at in known.items() if isinstance(key, int)}
    return ids if any(key != other for key, other in ids.items()) else {}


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


def mapped_classes(class_map: ClassMap, own: Sequence[ClassInfo], finder: ClassFinder) -> IdIndex:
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
