"""LVIS's rules, which follow from each image being labelled for only some of the classes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...arrays import BoolArray, FloatArray, IntArray
from ...data import UNKNOWN, Id, Predictions, Truth
from ...errors import InputError, counted, examples
from ...shapes import Overlap
from .base import ObjectRoles, Statistic
from .coco import Coco

_FREQUENCIES = "rare", "common", "frequent"


@dataclass(frozen=True, kw_only=True)
class Lvis(Coco):
    """One cap counts across classes, and `ignore` is read in place of `iscrowd`."""

    max_detections: tuple[int, ...] = (300,)

    name = "lvis"
    flags = ("ignore",)
    caps_by_class = has_crowds = in_pycocotools = False

    def object_roles(self, truth: Truth, areas: FloatArray) -> ObjectRoles:
        return ObjectRoles(areas > 0, truth.ignore, np.zeros(len(truth), bool))

    def detection_roles(
        self, truth: Truth, predictions: Predictions, overlap: Overlap, present: BoolArray
    ) -> tuple[BoolArray, BoolArray]:
        """A class must have been looked for in the image; for a false positive, in all of it."""
        if len(truth.images) and all(image.absent_classes is None for image in truth.images):
            raise InputError(
                f"The protocol 'lvis' needs `neg_category_ids` on the images, and {truth.origin} "
                "has none. Score it with the protocol 'coco'."
            )
        groups = predictions.groups(slice(0, len(truth.images)), by_class=True)
        labelled = truth.groups(slice(0, len(truth.images)), by_class=True)[present]
        absent = _listed(truth, (image.absent_classes or () for image in truth.images))
        in_part = _listed(truth, (image.partial_classes for image in truth.images))
        was_looked_for = np.isin(groups, np.append(labelled, absent))
        return was_looked_for & (overlap.detection_areas() > 0), ~np.isin(groups, in_part)

    def difference(self, first: Truth, second: Truth, *, names_images: bool) -> str | None:
        if odd := sorted({image for image, *_ in _class_lists(first) ^ _class_lists(second)}):
            where = f"the images {examples(odd, 3)}" if names_images else counted(len(odd), "image")
            return f"the absent or partly labelled classes differ in {where}"
        if odd := sorted({name for name, _ in _frequencies(first) ^ _frequencies(second)}):
            return f"the frequency differs for the classes {examples(odd, 3)}"
        return None

    def notes(self, truth: Truth, reusable: BoolArray) -> list[str]:
        notes = []
        if crowds := int(truth.crowd.sum()):
            notes.append(
                f"`iscrowd` is set on {crowds:,} of {counted(len(truth), 'object')}. LVIS's rules "
                "have no crowds, so these count as ordinary objects."
            )
        if count := int(truth.ignore.sum()):
            objects = counted(count, "object")
            notes.append(f"`ignore` is set on {objects}. LVIS's rules leave those out.")
        return notes

    def _own_statistics(self) -> list[Statistic]:
        by_frequency = [Statistic(f"mAP_{name}", "AP", frequency=name[0]) for name in _FREQUENCIES]
        return by_frequency + super()._own_statistics()


def _listed(truth: Truth, ids_by_image: Iterable[Iterable[Id]]) -> IntArray:
    classes = truth.classes
    labels = ((at, classes.index.get(key)) for at, ids in enumerate(ids_by_image) for key in ids)
    return np.array(
        [at * len(classes) + label for at, label in labels if label != UNKNOWN], np.int64
    )


def _class_lists(truth: Truth) -> set[tuple[str, str, str]]:
    """The image, the list and the class's name, for each known class on a list."""
    names = dict(zip(truth.classes.ids, truth.classes.labels, strict=True))
    return {
        (key, kind, names[listed])
        for key, image in zip(truth.images.keys, truth.images, strict=True)
        for kind, ids in (("absent", image.absent_classes), ("partial", image.partial_classes))
        for listed in ids or ()
        if listed in names
    }


def _frequencies(truth: Truth) -> set[tuple[str, str]]:
    classes = truth.classes
    return {(classes.labels[at], classes.frequencies[at]) for at in np.unique(truth.label)}
