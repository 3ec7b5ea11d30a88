"""Joins rows to the truth's images and classes."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import InputError, counted, examples, quote
from .annotations import Annotations
from .arrays import BoolArray, IntArray
from .catalog import Catalog, Classes, Entry, Images, base_name, composed, plain, stem
from .ids import UNKNOWN, Id, IdColumn, IdIndex, as_id, distinct_ids

ClassMap = Mapping[Any, Id] | Sequence[Id]


def join_images(annotations: Annotations, images: Images, *, by_name: bool = True) -> IntArray:
    """Each row's position in `images`. Refuses rows on other images."""
    index = _join_by_name(annotations.images if by_name else None, images, [str, base_name, stem])
    found = index.find(annotations.image_ids)
    if by_name and annotations.images is None and found.min(initial=0) == UNKNOWN:
        # One reading holds for all rows: a stem must never pass for another image's id.
        as_names = _join_ids_as_names(annotations.image_ids, images).find(annotations.image_ids)
        found = min(found, as_names, key=lambda positions: int((positions == UNKNOWN).sum()))
    if found.min(initial=0) == UNKNOWN:
        lost = found == UNKNOWN
        unknown = _describe(annotations.image_ids, lost, annotations.images)
        raise annotations.refuse(
            int(lost.argmax()),
            f"the truth lists no such image. This concerns {counted(lost.sum(), 'row')} on "
            f"{counted(len(unknown), 'image')} ({examples(unknown)}), while the truth's "
            f"images are {examples(images.ids) or 'none'}. Check that both are of one split.",
        )
    return found


def join_classes(
    annotations: Annotations,
    classes: Classes,
    class_map: ClassMap | None = None,
    *,
    by_name: bool = True,
) -> IntArray:
    """Each row's position in `classes`, or `UNKNOWN`."""
    if class_map is None:
        index = _join_by_name(annotations.classes if by_name else None, classes, [str, plain])
    else:
        index = _mapped_index(class_map, classes)
    found = index.find(annotations.class_ids)
    if isinstance(annotations.class_ids, np.ndarray) and found.min(initial=0) == UNKNOWN:
        _refuse_fractions(annotations, np.flatnonzero(found == UNKNOWN))
    return found


def unknown_class_notes(annotations: Annotations, label: IntArray, noun: str) -> tuple[str, ...]:
    """A sentence about the rows whose class is `UNKNOWN`, if there are any."""
    if label.min(initial=0) != UNKNOWN:
        return ()
    lost = label == UNKNOWN
    unknown = _describe(annotations.class_ids, lost, annotations.classes)
    return (
        f"Left out {counted(lost.sum(), noun)} of {counted(len(unknown), 'class')} that the "
        f"truth does not list: {examples(unknown, 10)}.",
    )


def _join_by_name(
    own: Sequence[Entry] | None, catalog: Catalog[Entry], spellings: list[Callable[[str], str]]
) -> IdIndex:
    """An index from a source's `own` numbering to `catalog`. Ids decide only without names."""
    if own is None or not any(entry.name for entry in catalog):
        return catalog.index
    named: list[dict[str, list[int]]] = [defaultdict(list) for _ in spellings]
    for positions, spell in zip(named, spellings, strict=True):
        for position, entry in enumerate(catalog):
            positions[spell(entry.name)].append(position)

    def position_of(entry: Entry) -> int:
        by_id = catalog.index.get(entry.id)
        if not entry.name or (by_id != UNKNOWN and catalog.entries[by_id].name == entry.name):
            return by_id
        found = (
            names.get(spell(entry.name)) for names, spell in zip(named, spellings, strict=True)
        )
        matches = next(filter(None, found), [UNKNOWN])
        return _only(matches, entry.name, catalog)

    return IdIndex((as_id(entry.id), position_of(entry)) for entry in own)


def _join_ids_as_names(column: IdColumn, images: Images) -> IdIndex:
    """An index for ids that are file names, or stems that may have lost their leading zeros."""
    by_name, by_stem = defaultdict(list), defaultdict(list)
    for position, image in enumerate(images):
        by_name[image.name].append(position)
        by_stem[_without_zeros(stem(image.name))].append(position)

    def position_of(name: str) -> int:
        found = by_name.get(name) or by_stem.get(_without_zeros(composed(name)))
        if not found and "." in name:
            found = by_stem.get(_without_zeros(stem(name)))
        exact = [at for at in found or () if base_name(images.entries[at].name) == base_name(name)]
        return _only(exact or found or [UNKNOWN], name, images)

    return IdIndex((key, position_of(str(key))) for key in distinct_ids(column))


def _without_zeros(name: str) -> str:
    return name.lstrip("0") or "0" if name.isdecimal() else name


def _only(matches: list[int], name: str, catalog: Catalog[Entry]) -> int:
    if len(matches) > 1:
        raise InputError(
            f"The predictions' {quote(name)} could be any of the truth's ids "
            f"{examples(catalog.ids[at] for at in matches)}. Give those distinct names."
        )
    return matches[0]


def _mapped_index(class_map: ClassMap, classes: Classes) -> IdIndex:
    if isinstance(class_map, str) or not isinstance(class_map, Mapping | Sequence | np.ndarray):
        raise InputError(
            f"class_map is {quote(class_map)}. Give a dict from the model's class ids to the "
            "truth's ids or names, a list of names, or the path of a file that lists them."
        )
    by_label = {
        spell(label): at for spell in (plain, str) for at, label in enumerate(classes.labels)
    }

    def position_of(target: Id) -> int:
        by_id = classes.index.get(target)
        by_name = by_label.get(str(target), by_label.get(plain(str(target)), UNKNOWN))
        return by_name if by_id == UNKNOWN else by_id

    pairs = class_map.items() if isinstance(class_map, Mapping) else enumerate(class_map)
    return IdIndex((as_id(source), position_of(target)) for source, target in pairs)


def _refuse_fractions(annotations: Annotations, rows: IntArray) -> None:
    ids = np.asarray(annotations.class_ids)[rows]
    if ids.dtype.kind == "f" and (odd := ~np.isfinite(ids) | (ids != np.floor(ids))).any():
        raise annotations.refuse(
            int(rows[odd.argmax()]),
            f"the class id is {ids[odd.argmax()]}, which is not a whole number. Check that "
            "scores and class ids have not changed places.",
        )


def _describe(column: IdColumn, rows: BoolArray, own: Sequence[Entry] | None) -> list[Id]:
    """The distinct ids in `rows`, by name where the source names them."""
    chosen = (
        column[rows] if isinstance(column, np.ndarray) else np.array(column, object)[rows].tolist()
    )
    names = {as_id(entry.id): entry.name for entry in own or ()}
    return [names.get(key) or key for key in distinct_ids(chosen)]
