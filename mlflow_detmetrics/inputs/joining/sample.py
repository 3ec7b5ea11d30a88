"""A small part of an evaluation, on which other readings of the input can be tried cheaply."""

import numpy as np

from ...arrays import changes
from ...data import Predictions, Truth
from ...engine.pairing import Pairs, Side, find_pairs
from ...engine.ranking import order_by_score, ranks_in_groups
from ...shapes.box import BoxOverlap

_SAMPLE_OBJECTS = 1000  # Even in one pile, their pairs stay within the engine's limit.


def sample_of(predictions: Predictions, truth: Truth) -> tuple[Predictions, Truth]:
    """Evenly spread images, with their objects and three times as many top detections."""
    objects = np.flatnonzero(~truth.crowd)
    images = np.unique(truth.image[objects])[:: len(objects) // _SAMPLE_OBJECTS + 1]
    objects = objects[np.isin(truth.image[objects], images)][:_SAMPLE_OBJECTS]
    quota = 3 * np.bincount(truth.image[objects], minlength=len(truth.images))
    rows = np.flatnonzero((quota > 0).take(predictions.image))
    image = predictions.image[rows]
    rows = rows[ranks_in_groups(image, predictions.scores[rows]) < quota[image]]
    return predictions.take(rows), truth.take(objects)


def located_objects(predictions: Predictions, truth: Truth) -> Pairs:
    """The highest-scoring detection of any class on each object that has one at IoU 0.5."""
    detections, objects = (Side(side, np.ones(len(side), bool)) for side in (predictions, truth))
    overlap = BoxOverlap(predictions.boxes, truth.boxes, truth.crowd)
    pairs = find_pairs(overlap, detections, objects, 0.5, by_class=False)
    pairs = pairs.take(order_by_score(pairs.object, predictions.scores.take(pairs.detection)))
    return pairs.where(changes(pairs.object))


def may_be_chance(located: Pairs) -> bool:
    """Random boxes that reach IoU 0.5 barely do. The fewer there are, the closer they must fit."""
    count = len(located.iou)
    return not count or bool(located.iou.mean() < 0.6 + 0.36 / count**0.5)
