"""Recognises a model that numbers its classes differently from the truth."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data.annotations import Annotations
from ..data.arrays import changes
from ..data.catalog import Classes, ClassInfo
from ..data.ids import Id, distinct_ids
from ..data.predictions import Predictions, build_predictions
from ..data.truth import Truth
from ..engine.pairing import Side, find_pairs
from ..engine.ranking import order_by_score
from ..errors import InputError
from ..geometry.boxes import BoxOverlap

_COCO_IDS = [key for key in range(1, 91) if key not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
_SAMPLE_OBJECTS = 2000
_CONVINCING_OBJECTS = 5


class Numbering(NamedTuple):
    """A way to read the model's class ids, and how many of the located objects it names rightly."""

    description: str
    class_map: dict[Id, Id]
    right: int


def refuse_shifted_numbering(annotations: Annotations, truth: Truth) -> None:
    """Raise if another numbering of the detections' classes fits the objects far better."""
    own = Classes(map(ClassInfo, distinct_ids(annotations.class_ids)), annotations.origin)
    detections = build_predictions(annotations, replace(truth, classes=own))
    if better := better_numbering(detections, truth):
        raise InputError(f"{annotations.origin}: {better}")


def better_numbering(detections: Predictions, truth: Truth) -> str | None:
    """The diagnosis and its cure, if shifted class ids name the located objects far better."""
    votes, sampled = _votes(detections, truth)
    as_given, *others = _numberings(votes, detections.classes.ids, truth.classes.ids)
    best = max(others, key=lambda numbering: numbering.right)
    explains_all = {*best.class_map.values()} <= {*truth.classes.ids} and len(
        best.class_map
    ) == len(detections.classes)
    # An untrained model locates few objects, and names few of those rightly under any numbering.
    if best.right <= max(2 * as_given.right, votes.total() / 2, sampled / 10):
        return None
    if best.right < _CONVINCING_OBJECTS and not explains_all:
        return None
    example = ", ".join(f"{key!r}: {value!r}" for key, value in list(best.class_map.items())[:3])
    return (
        f"the class ids seem to be {best.description}. Read that way, {best.right:,} of "
        f"{votes.total():,} located objects get their class; as given, {as_given.right:,} do. "
        f"Pass class_map={{{example}{', ...' if len(best.class_map) > 3 else ''}}} (--class-map)."
    )


def _votes(detections: Predictions, truth: Truth) -> tuple[Counter[tuple[Id, Id]], int]:
    """How often the surest detection on an object has each (class id, object's class id).

    Also returns the number of objects in the sample.
    """
    stride = len(truth) // _SAMPLE_OBJECTS + 1
    sampled = np.arange(len(truth.images)) % stride == 0
    objects = sampled.take(truth.image) & ~truth.crowd
    pairs = find_pairs(
        BoxOverlap(detections.boxes, truth.boxes, truth.crowd),
        Side(detections, sampled.take(detections.image)),
        Side(truth, objects),
        0.5,
        by_class=False,
    )
    pairs = pairs.take(order_by_score(pairs.object, detections.scores.take(pairs.detection)))
    surest = pairs.take(np.flatnonzero(changes(pairs.object)))
    said = (detections.classes.ids[label] for label in detections.label.take(surest.detection))
    meant = (truth.classes.ids[label] for label in truth.label.take(surest.object))
    return Counter(zip(said, meant, strict=True)), int(objects.sum())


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
        "COCO's 80 classes counted from 0": dict(enumerate(_COCO_IDS)),
        "COCO's, which run to 90 with gaps": dict(zip(_COCO_IDS, truth_ids, strict=False)),
    }
    return [
        Numbering(
            description,
            {key: reading[key] for key in model_ids if key in reading},
            sum(count for (said, meant), count in votes.items() if reading.get(said) == meant),
        )
        for description, reading in readings.items()
    ]
