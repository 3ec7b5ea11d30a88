"""Recognises a model that numbers its classes differently from the truth."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data import UNKNOWN, Annotations, Classes, ClassInfo, Id, Predictions, Truth
from ...data.ids import distinct_ids
from ...engine.pairing import Pairs
from ...errors import InputError, quote
from .class_names import COCO_IDS, as_code
from .columns import build_predictions
from .sample import located_objects, may_be_chance, sample_of

_CONVINCING_OBJECTS = 5


class Numbering(NamedTuple):
    """A way to read the model's class ids, and how many of the located objects it names rightly."""

    description: str
    class_map: dict[Id, Id]
    right: int


def refuse_shifted_numbering(annotations: Annotations, truth: Truth) -> None:
    """Raise if another numbering of the detections' classes fits the objects far better."""
    detections = _in_own_classes(annotations, truth)
    if better := better_numbering(detections, truth):
        raise InputError(f"{annotations.origin}: {better}")


def refuse_other_names(annotations: Annotations, truth: Truth) -> None:
    """Raise if a name that the truth lacks seems to stand for a class that no other name does."""
    finder, labels = truth.class_finder, truth.classes.labels
    names = {entry.id: entry.name for entry in annotations.classes or () if entry.name}
    found = {entry.id: finder.of(entry) for entry in annotations.classes or ()}
    free = sorted({*np.flatnonzero(finder.objects).tolist()} - {*found.values()})
    strangers = [
        key for key in distinct_ids(annotations.class_ids) if key in names and found[key] == UNKNOWN
    ]
    if not (free and strangers):
        return
    by_letters = {_letters(labels[at]): at for at in free}
    meant = {
        key: at for key in strangers if (at := by_letters.get(_letters(names[key]))) is not None
    }
    votes, _, located = _votes(_in_own_classes(annotations, truth), truth)
    fewest = 1 if {*found.values()} == {UNKNOWN} else _CONVINCING_OBJECTS
    on_class = Counter(key for _, key in votes.elements())
    for (said, key), count in () if may_be_chance(located) else votes.most_common():
        at = truth.classes.index.get(key)
        if said in strangers and at in free and count >= fewest and count > on_class[key] / 2:
            meant.setdefault(said, at)
    if meant:
        said, at = next(iter(meant.items()))
        cure = meant | {key: at for key, at in found.items() if at != UNKNOWN}
        raise InputError(
            f"{annotations.origin}: the class {quote(names[said])} seems to be the truth's "
            f"{quote(labels[at])}. Give it that name, or pass a `class_map` (--class-map) of all "
            f"classes that count: {as_code({key: labels[at] for key, at in cure.items()})}."
        )


def _letters(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def ultralytics_numbering(annotations: Annotations, truth: Truth) -> Numbering | None:
    """How Ultralytics' results count the classes of a YOLO truth, if any of its ways fits."""
    detections = _in_own_classes(annotations, truth)
    ids = detections.classes.ids
    if {*map(type, ids)} != {int}:
        return None
    readings: dict[str, dict[Id, Id]] = {
        "counted from 1": {key: int(key) - 1 for key in ids},
        "counted from 0": {key: key for key in ids},
    }
    if len(truth.classes) == len(COCO_IDS):
        readings["COCO's, which run to 90"] = {key: at for at, key in enumerate(COCO_IDS)}
    # Without names, the truth knows only the classes that have objects.
    is_listed = any(entry.name for entry in truth.classes)
    known = {*truth.classes.ids} if is_listed else range(2**31)
    fitting = [
        numbering
        for numbering in _rated(readings, _votes(detections, truth)[0], ids)
        if len(numbering.class_map) == len(ids)
        and all(key in known for key in numbering.class_map.values())
    ]
    return max(fitting, key=lambda numbering: numbering.right, default=None)


def reordering_notes(annotations: Annotations, truth: Truth) -> tuple[str, ...]:
    """A warning, if the model's classes fit the objects far better in some other order."""
    votes, sampled, _ = _votes(_in_own_classes(annotations, truth), truth)
    as_given, reordered = _as_given_and_reordered(votes)
    if reordered <= max(_convincing(as_given, votes, sampled), 4 * _CONVINCING_OBJECTS):
        return ()
    return (
        f"{annotations.origin} seems to number its classes in another order than the truth: "
        f"{as_given:,} of {votes.total():,} located objects get their class, and {reordered:,} "
        "could. Pass the model's names as `class_map` (--class-map).",
    )


def is_in_another_order(annotations: Annotations, truth: Truth) -> bool:
    """Whether the model's ids fit the objects far better in some other order, on any evidence."""
    votes, sampled, located = _votes(_in_own_classes(annotations, truth), truth)
    as_given, reordered = _as_given_and_reordered(votes)
    return not may_be_chance(located) and reordered > _convincing(as_given, votes, sampled)


def refuse_misleading_names(annotations: Annotations, truth: Truth) -> None:
    """Raise if the ids fit the objects far better than the names that a file gives them."""
    names = {entry.id: entry.name for entry in annotations.classes or () if entry.name}
    found = {entry.id: truth.class_finder.of(entry) for entry in annotations.classes or ()}
    if all(at == truth.classes.index.get(key) for key, at in found.items()):
        return
    votes, sampled, _ = _votes(_in_own_classes(annotations, truth), truth)
    meant = {key: truth.classes.ids[at] for key, at in found.items() if at != UNKNOWN}
    by_name, by_id = sum(votes[pair] for pair in meant.items()), _as_given_and_reordered(votes)[0]
    if by_id >= _CONVINCING_OBJECTS and by_id > _convincing(by_name, votes, sampled):
        raise InputError(
            f"A names file near {annotations.origin} calls its classes {as_code(names)}. "
            f"By those names, {by_name:,} of {votes.total():,} located objects get their class; by "
            f"the truth's ids, {by_id:,} do. Pass the model's names as `class_map` (--class-map)."
        )


def _as_given_and_reordered(votes: Counter[tuple[Id, Id]]) -> tuple[int, int]:
    """How many objects get their class from the ids as they are, and from their best order."""
    reading: dict[Id, Id] = {}
    taken: set[Id] = set()
    for (said, meant), _ in votes.most_common():
        if said not in reading and meant not in taken:
            reading[said] = meant
            taken.add(meant)
    as_given = sum(count for (said, meant), count in votes.items() if said == meant)
    return as_given, sum(votes[pair] for pair in reading.items())


def _convincing(as_given: int, votes: Counter[tuple[Id, Id]], sampled: int) -> float:
    """How many objects another numbering must name rightly.

    An untrained model locates few objects, and names few of those rightly under any numbering.
    """
    return max(2 * as_given, votes.total() / 2, sampled / 10)


def _in_own_classes(annotations: Annotations, truth: Truth) -> Predictions:
    own = Classes(map(ClassInfo, distinct_ids(annotations.class_ids)), annotations.origin)
    unnamed = replace(annotations, classes=None)
    return build_predictions(unnamed, replace(truth, classes=own))


def better_numbering(detections: Predictions, truth: Truth) -> str | None:
    """The diagnosis and its cure, if shifted class ids name the located objects far better."""
    votes, sampled, located = _votes(detections, truth)
    if may_be_chance(located):
        return None
    used = tuple(detections.classes.ids[at] for at in np.flatnonzero(np.bincount(detections.label)))
    as_given, *others = _numberings(votes, used, truth.classes.ids)
    best = max(others, key=lambda numbering: numbering.right)
    known = {*truth.classes.ids}
    cure = {said: meant for said, meant in best.class_map.items() if meant in known}
    if best.right <= _convincing(as_given.right, votes, sampled):
        return None
    if best.right < _CONVINCING_OBJECTS and len(cure) < len(used):
        return None
    return (
        f"the class ids seem to be {best.description}. Read that way, {best.right:,} of "
        f"{votes.total():,} located objects get their class; as given, {as_given.right:,} do. "
        f"Pass class_map={as_code(cure)} (--class-map)."
    )


def _votes(detections: Predictions, truth: Truth) -> tuple[Counter[tuple[Id, Id]], int, Pairs]:
    """How often an object's highest-scoring detection has each (class id, object's class id).

    Also returns the number of objects in the sample, and the pairs that voted.
    """
    detections, truth = sample_of(detections, truth)
    located = located_objects(detections, truth)
    said = (detections.classes.ids[label] for label in detections.label.take(located.detection))
    meant = (truth.classes.ids[label] for label in truth.label.take(located.object))
    return Counter(zip(said, meant, strict=True)), len(truth), located


def _numberings(
    votes: Counter[tuple[Id, Id]], model_ids: tuple[Id, ...], truth_ids: tuple[Id, ...]
) -> list[Numbering]:
    """The ids as given, then each usual way of shifting them."""
    numbers = [key for key in model_ids if isinstance(key, int)]
    readings: dict[str, dict[Id, Id]] = {
        "as given": {key: key for key in model_ids},
        "one lower than the truth's": {key: key + 1 for key in numbers},
        "one higher than the truth's": {key: key - 1 for key in numbers},
        "positions in the truth's list of classes, from 0": dict(enumerate(truth_ids)),
        "positions in the truth's list of classes, from 1": dict(enumerate(truth_ids, 1)),
        "COCO's 80 classes counted from 0": dict(enumerate(COCO_IDS)),
        "COCO's, which run to 90 with gaps": dict(zip(COCO_IDS, truth_ids, strict=False)),
    }
    return _rated(readings, votes, model_ids)


def _rated(
    readings: dict[str, dict[Id, Id]], votes: Counter[tuple[Id, Id]], model_ids: tuple[Id, ...]
) -> list[Numbering]:
    return [
        Numbering(
            description,
            {key: reading[key] for key in model_ids if key in reading},
            sum(count for (said, meant), count in votes.items() if reading.get(said) == meant),
        )
        for description, reading in readings.items()
    ]
