"""Lays a list of names over class ids, but only where the two fit."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from itertools import islice
from typing import Any

from ...data import ClassInfo, Id, as_id
from ...data.catalog import plain
from ...data.ids import id_order
from ...errors import InputError, counted, examples, quote

ClassNames = Mapping[Any, str] | Sequence[str]

COCO_IDS = [key for key in range(1, 91) if key not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
_BACKGROUND = re.compile(r"_*(background|bg)_*|n/a", re.IGNORECASE)


def names_by_id(class_names: Mapping[Any, Id] | Sequence[Id] | None) -> dict[Id, str]:
    """`class_names` as a dict. A list counts its ids from 0."""
    if class_names is None:
        return {}
    pairs = class_names.items() if isinstance(class_names, Mapping) else enumerate(class_names)
    return {as_id(key): str(name) for key, name in pairs}


def as_list(names: Mapping[Id, str]) -> list[str]:
    """The names in order, if their ids count from 0; else nothing."""
    ids = range(len(names))
    return [names[key] for key in ids] if names.keys() == set(ids) else []


def fitted(
    names: dict[Id, str], labelled: Set[Id], predicted: Set[Id] = frozenset()
) -> dict[Id, str] | None:
    """`names` under the first numbering that has the ids in use. None if there is no such.

    A model may predict a class of its own, such as "no object", so the `labelled` ids decide alone
    where no numbering has the `predicted` ones too.
    """
    fitting = numberings(names, labelled)
    with_predicted = [each for each in fitting if predicted <= each.keys()]
    return next(iter(with_predicted or fitting), None)


def numberings(names: dict[Id, str], labelled: Set[Id]) -> list[dict[Id, str]]:
    """`names` under each usual numbering that has the `labelled` ids, the likeliest first."""
    if not (in_order := as_list(names)):
        return [names]
    fitting = (ids for ids in _usual_ids(in_order, labelled) if labelled <= set(ids))
    return [dict(zip(ids, in_order, strict=True)) for ids in fitting]


def may_count_from_one(names: dict[Id, str], used: Set[Id]) -> bool:
    """Whether nothing tells, since neither the first id nor the one after the last is `used`."""
    firsts = [min(each, key=id_order) for each in numberings(names, used)]
    return bool(used) and firsts[:2] == [0, 1]


def refuse_misfit(
    class_names: ClassNames, ids: Set[Id], origin: str, option: str = "class_names"
) -> None:
    """Raise if names that count from 0 would be laid over `ids` that count otherwise.

    A list must have a name for every id. A dict may leave some out.
    """
    names = names_by_id(class_names)
    numbers: set[Id] = {key for key in ids if isinstance(key, int) and key >= 0}
    if (better := fitted(names, numbers)) == names:
        return
    if isinstance(class_names, Mapping) and (better is None or 0 in numbers):
        return
    beyond = sorted(numbers - names.keys(), key=id_order)
    cure = f", such as {as_code(better)}" if better else " from each id to its name"
    raise InputError(
        f"There are names for {counted(len(names), 'class')}, counted from 0, but the ids of "
        f"{origin} include {examples(beyond)}. Give `{option}` (--{option.replace('_', '-')}) as a "
        f"dict{cure}."
    )


def refuse_swaps(names: Mapping[Id, str], own: Collection[ClassInfo], origin: str) -> None:
    """Raise if `names` would give one class the name that the source gives another."""
    stated = {as_id(entry.id): plain(entry.name) for entry in own if entry.name}
    ids = {name: key for key, name in stated.items()}
    for key, name in names.items():
        if plain(name) in ids and stated.get(key) not in (None, plain(name)):
            raise InputError(
                f"`class_names` calls the class {quote(key)} {quote(name)}, but in {origin} that "
                f"is the class {quote(ids[plain(name)])}, and {quote(key)} is {quote(stated[key])}."
                " Leave it out. If these are the model's names, pass them as `class_map`."
            )


def as_code(pairs: Mapping[Id, Id], limit: int = 3) -> str:
    """The start of a dict, as a user would type it."""
    shown = [f"{quote(key)}: {quote(value)}" for key, value in islice(pairs.items(), limit)]
    return f"{{{', '.join(shown)}{', ...' if len(pairs) > limit else ''}}}"


def _usual_ids(names: Sequence[str], labelled: Set[Id]) -> Iterator[Sequence[Id]]:
    yield range(len(names))
    if _BACKGROUND.fullmatch(names[0]):  # The list itself has made room for an unused 0.
        return
    yield range(1, len(names) + 1)
    if len(names) == len(COCO_IDS):
        yield COCO_IDS
    if len(names) == len(labelled):
        yield sorted(labelled, key=id_order)
