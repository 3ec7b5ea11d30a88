"""The ground truth."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from .annotations import Annotations
from .arrays import BoolArray, FloatArray, IntArray
from .catalog import Classes, ClassInfo, ImageInfo, Images, alphabetical_ranks
from .ids import Id, as_id, distinct_ids
from .instances import Instances
from .joining import join_classes, join_images, unknown_class_notes
from .shapes import read_shapes

ClassNames = Mapping[Any, str] | Sequence[str]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Truth(Instances):
    """The objects of a data set. Read it once with `read_truth`, and score against it often.

    Attributes:
        stated_area: `(N,)` the area that places an object in a size band. NaN if none is stated.
        crowd: `(N,)` whether a row is a region of many objects.
        difficult: `(N,)` whether Pascal VOC's rules ignore it.
        format: The name of the format that it was read from, where the reader states one.
        photos: The folder of the images, if it was given or found. It is never logged.
    """

    stated_area: FloatArray
    crowd: BoolArray
    difficult: BoolArray
    format: str = ""
    photos: Path | None = None

    @cached_property
    def area(self) -> FloatArray:
        """The stated area, or else the box's."""
        return self.areas_or(self.boxes[2] * self.boxes[3])

    def areas_or(self, otherwise: FloatArray) -> FloatArray:
        return np.where(np.isnan(self.stated_area), otherwise, self.stated_area)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what survives resizing, reordering and moving the data set.

        That is the images' names or ids, and each image's class names and crowd flags.
        """
        labels = sorted(self.classes.labels[label] for label in np.unique(self.label))
        names = json.dumps([sorted(self.images.keys), labels]).encode()
        return hashlib.sha256(names + np.sort(self.kinds).astype("<i8").tobytes()).hexdigest()[:32]

    @cached_property
    def kinds(self) -> IntArray:
        """Each object's image, class and crowd flag as one number that depends on no id."""
        used, label = np.unique(self.label, return_inverse=True)
        image = self.images.alphabetical_ranks.take(self.image)
        label = alphabetical_ranks([self.classes.labels[at] for at in used]).take(label)
        return (image * len(used) + label) * 2 + self.crowd

    @cached_property
    def most_of_a_class(self) -> int:
        """The largest number of objects of one class in one image."""
        kinds = (self.image * len(self.classes) + self.label)[~self.crowd]
        return int(np.unique(kinds, return_counts=True)[1].max(initial=0))


def build_truth(annotations: Annotations, class_names: ClassNames | None = None) -> Truth:
    """Check `annotations` and turn them into columns."""
    listed = annotations.images
    if listed is None:
        listed = [ImageInfo(key) for key in distinct_ids(annotations.image_ids)]
    images = Images(listed, annotations.origin)
    classes = Classes(_named_classes(annotations, class_names), annotations.origin)
    label = join_classes(annotations, classes, by_name=False)
    image = join_images(annotations, images, by_name=False)
    unset = np.zeros(len(label), bool)
    return Truth(
        origin=annotations.origin,
        images=images,
        classes=classes,
        image=image,
        label=label,
        **read_shapes(annotations, images, image)._asdict(),
        stated_area=_checked_areas(annotations),
        crowd=unset if annotations.crowd is None else annotations.crowd != 0,
        difficult=unset if annotations.difficult is None else annotations.difficult != 0,
        format=annotations.format,
        photos=annotations.photos and annotations.photos.absolute(),
        notes=annotations.notes + unknown_class_notes(annotations, label, "object"),
    ).tidied()


def names_by_id(class_names: ClassNames | None) -> dict[Id, str]:
    """`class_names` as a dict. A list counts its ids from 0."""
    if class_names is None:
        return {}
    pairs = class_names.items() if isinstance(class_names, Mapping) else enumerate(class_names)
    return {as_id(key): str(name) for key, name in pairs}


def _named_classes(annotations: Annotations, class_names: ClassNames | None) -> list[ClassInfo]:
    names = names_by_id(class_names)
    listed = annotations.classes or [
        ClassInfo(key) for key in {*distinct_ids(annotations.class_ids), *names}
    ]
    return [replace(entry, name=names.get(as_id(entry.id), entry.name)) for entry in listed]


def _checked_areas(annotations: Annotations) -> FloatArray:
    if annotations.areas is None:
        return np.full(len(annotations.boxes), np.nan)
    areas = np.array(annotations.areas, np.float64)
    if (unsound := np.isinf(areas) | (areas < 0)).any():
        row = int(unsound.argmax())
        raise annotations.refuse(row, f"the area is {areas[row]:g}. Correct it, or leave it out.")
    return areas
