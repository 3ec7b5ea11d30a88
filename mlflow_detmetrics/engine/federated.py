"""LVIS labels each image for only some classes. These are the rules that follow from that."""

from collections.abc import Iterable

import numpy as np

from ..data.arrays import BoolArray, IntArray
from ..data.ids import UNKNOWN, Id
from ..data.predictions import Predictions
from ..data.truth import Truth
from ..errors import InputError


def federated_rules(
    truth: Truth, predictions: Predictions, objects: BoolArray
) -> tuple[BoolArray, BoolArray]:
    """For each detection: whether its class was looked for in its image, and whether in full."""
    if len(truth.images) and all(image.absent_classes is None for image in truth.images):
        raise InputError(
            f"The protocol 'lvis' needs `neg_category_ids` on the images, and {truth.origin} has "
            "none. Score it with the protocol 'coco'."
        )
    kinds = predictions.groups(slice(0, len(truth.images)), by_class=True)
    present = truth.groups(slice(0, len(truth.images)), by_class=True)[objects]
    absent = _listed(truth, (image.absent_classes or () for image in truth.images))
    partial = _listed(truth, (image.partial_classes for image in truth.images))
    return np.isin(kinds, np.append(present, absent)), ~np.isin(kinds, partial)


def _listed(truth: Truth, ids_by_image: Iterable[Iterable[Id]]) -> IntArray:
    classes = truth.classes
    labels = ((at, classes.index.get(key)) for at, ids in enumerate(ids_by_image) for key in ids)
    return np.array(
        [at * len(classes) + label for at, label in labels if label != UNKNOWN], np.int64
    )
