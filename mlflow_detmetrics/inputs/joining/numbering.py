"""Recognises a model that numbers its classes differently from the truth."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data import UNKNOWN, Annotations, Classes, ClassInfo, Id, Predictions, Truth
from ...data.ids import distinct_ids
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


class _Votes:
    """What a sample of the objects says of the model's class ids.

    Attributes:
        counts: How often an object's highest-scoring detection has each (class id, object's id).
        as_given: How many objects get their class from the ids as they are.
    """

    def __init__(self, detections: Predictions, truth: Truth) -> None:
        detections, truth = sample_of(detections, truth)
        located = located_objects(detections, truth)
        said = (detections.classes.ids[label] for label in detections.label.take(located.detection))
        meant = (truth.classes.ids[label] for label in truth.label.take(located.object))
        self.counts = Counter(zip(said, meant, strict=True))
        self.sampled, self.located = len(truth), len(located.iou)
        self.may_be_chance = may_be_chance(located)
        self.as_given = self.right({key: key for key in truth.classes.ids})

    def right(self, reading: dict[Id, Id]) -> int:
        """How many objects get their class if the model's ids are read this way."""
        return sum(self.counts[pair] for pair in reading.items())

    def reordered(self) -> int:
        """How many objects get their class from the best order of the ids."""
        reading: dict[Id, Id] = {}
        taken: set[Id] = set()
        for (said, meant), _ in self.counts.most_common():
            if said not in reading and meant not in taken:
                reading[said] = meant
                taken.add(meant)
        return self.right(reading)

    def is_far_better(self, right: int, *, than: int) -> bool:
        """An untrained model locates few objects, and names few rightly under any numbering."""
        return right > max(2 * than, self.located / 2, self.sampled / 10)

    def rated(self, readings: dict[str, dict[Id, Id]], ids: Sequence[Id]) -> list[Numbering]:
        """Each of the `readings`, for the `ids` that the model uses."""
        return [
            Numbering(name, {key: each[key] for key in ids if key in each}, self.right(each))
            for name, each in readings.items()
        ]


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
    votes = _Votes(_in_own_classes(annotations, truth), truth)
    fewest = 1 if {*found.values()} == {UNKNOWN} else _CONVINCING_OBJECTS
    on_class = Counter(key for _, key in votes.counts.elements())
    for (said, key), count in () if votes.may_be_chance else votes.counts.most_common():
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
        for numbering in _Votes(detections, truth).rated(readings, ids)
        if len(numbering.class_map) == len(ids)
        and all(key in known for key in numbering.class_map.values())
    ]
    return max(fitting, key=lambda numbering: numbering.right, default=None)


def reordering_notes(annotations: Annotations, truth: Truth) -> tuple[str, ...]:
    """A warning, if the model's classes fit the objects far better in some other order."""
    votes = _Votes(_in_own_classes(annotations, truth), truth)
    as_given, reordered = votes.as_given, votes.reordered()
    if reordered <= 4 * _CONVINCING_OBJECTS or not votes.is_far_better(reordered, than=as_given):
        return ()
    return (
        f"{annotations.origin} seems to number its classes in another order than the truth: "
        f"{as_given:,} of {votes.located:,} located objects get their class, and {reordered:,} "
        "could. Pass the model's names as `class_map` (--class-map).",
    )


def is_in_another_order(annotations: Annotations, truth: Truth) -> bool:
    """Whether the model's ids fit the objects far better in some other order, on any evidence."""
    votes = _Votes(_in_own_classes(annotations, truth), truth)
    return not votes.may_be_chance and votes.is_far_better(votes.reordered(), than=votes.as_given)


def refuse_misleading_names(annotations: Annotations, truth: Truth) -> None:
    """Raise if the ids fit the objects far better than the names that a file gives them."""
    names = {entry.id: entry.name for entry in annotations.classes or () if entry.name}
    found = {entry.id: truth.class_finder.of(entry) for entry in annotations.classes or ()}
    if all(at == truth.classes.index.get(key) for key, at in found.items()):
        return
    votes = _Votes(_in_own_classes(annotations, truth), truth)
    meant = {key: truth.classes.ids[at] for key, at in found.items() if at != UNKNOWN}
    by_name, by_id = votes.right(meant), votes.as_given
    if by_id >= _CONVINCING_OBJECTS and votes.is_far_better(by_id, than=by_name):
        raise InputError(
            f"A names file near {annotations.origin} calls its classes {as_code(names)}. "
            f"By those names, {by_name:,} of {votes.located:,} located objects get their class; by "
            f"the truth's ids, {by_id:,} do. Pass the model's names as `class_map` (--class-map)."
        )


def _in_own_classes(annotations: Annotations, truth: Truth) -> Predictions:
    own = Classes(map(ClassInfo, distinct_ids(annotations.class_ids)), annotations.origin)
    unnamed = replace(annotations, classes=None)
    return build_predictions(unnamed, replace(truth, classes=own))


def better_numbering(detections: Predictions, truth: Truth) -> str | None:
    """The diagnosis and its cure, if shifted class ids name the located objects far better."""
    votes = _Votes(detections, truth)
    if votes.may_be_chance:
        return None
    used = tuple(detections.classes.ids[at] for at in np.flatnonzero(np.bincount(detections.label)))
    shifted = votes.rated(_shifts(used, truth.classes.ids), used)
    best = max(shifted, key=lambda numbering: numbering.right)
    known = {*truth.classes.ids}
    cure = {said: meant for said, meant in best.class_map.items() if meant in known}
    if not votes.is_far_better(best.right, than=votes.as_given):
        return None
    if best.right < _CONVINCING_OBJECTS and len(cure) < len(used):
        return None
    return (
        f"the class ids seem to be {best.description}. Read that way, {best.right:,} of "
        f"{votes.located:,} located objects get their class; as given, {votes.as_given:,} do. "
        f"Pass class_map={as_code(cure)} (--class-map)."
    )


def _shifts(model_ids: Sequence[Id], truth_ids: Sequence[Id]) -> dict[str, dict[Id, Id]]:
    """Each usual way of shifting the ids."""
    numbers = [key for key in model_ids if isinstance(key, int)]
    return {
        "one lower than the truth's": {key: key + 1 for key in numbers},
        "one higher than the truth's": {key: key - 1 for key in numbers},
        "positions in the truth's list of classes, from 0": dict(enumerate(truth_ids)),
        "positions in the truth's list of classes, from 1": dict(enumerate(truth_ids, 1)),
        "COCO's 80 classes counted from 0": dict(enumerate(COCO_IDS)),
        "COCO's, which run to 90 with gaps": dict(zip(COCO_IDS, truth_ids, strict=False)),
    }
