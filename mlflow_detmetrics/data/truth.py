"""The ground truth."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray
from .catalog import alphabetical_ranks
from .class_finder import ClassFinder
from .instances import Instances


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Truth(Instances):
    """The objects of a data set. Read it once with `read_truth`, and score against it often.

    Attributes:
        stated_area: `(N,)` the area that places an object in a size band. NaN if none is stated.
        crowd: `(N,)` whether a row is a region of many objects.
        difficult: `(N,)` whether Pascal VOC's rules ignore it.
        ignore: `(N,)` whether LVIS's rules ignore it.
        has_class_ids: False if the source only names its classes, and the names stand in for ids.
        format: The name of the format that it was read from, where the reader states one.
        photos: The folder of the images, if it was given or found. It is never logged.
    """

    stated_area: FloatArray
    crowd: BoolArray
    difficult: BoolArray
    ignore: BoolArray
    has_class_ids: bool = True
    format: str = ""
    photos: Path | None = None

    @cached_property
    def area(self) -> FloatArray:
        """The stated area, or else the box's."""
        return self.areas_or(self.box_areas)

    def areas_or(self, otherwise: FloatArray) -> FloatArray:
        return np.where(np.isnan(self.stated_area), otherwise, self.stated_area)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what survives resizing, reordering and moving the data set.

        That is the images' names or ids, if they have any, and each image's class names and crowd
        flags.
        """
        if self.images.are_anonymous:
            return self.anonymous_fingerprint
        return self._hash(sorted(self.images.keys), self.images.alphabetical_ranks)

    @cached_property
    def anonymous_fingerprint(self) -> str:
        """The fingerprint that these images would have without names and ids."""
        return self._hash(len(self.images), alphabetical_ranks(self.contents))

    @cached_property
    def contents(self) -> list[bytes]:
        """For each image, a key that stands for its objects' classes and crowd flags."""
        codes, _ = self._codes
        in_order = codes.take(np.lexsort((codes, self.image))).astype(">i8")
        return [in_order[first:last].tobytes() for first, last in pairwise(self.image_offsets)]

    def kinds(self, image_ranks: IntArray) -> IntArray:
        """Each object's image, class and crowd flag as one number that depends on no id."""
        codes, labels = self._codes
        return image_ranks.take(self.image) * (2 * len(labels)) + codes

    @cached_property
    def _codes(self) -> tuple[IntArray, list[str]]:
        """Each object's class and crowd flag as one number, and the sorted names of the classes."""
        used, label = np.unique(self.label, return_inverse=True)
        labels = [self.classes.labels[at] for at in used]
        return alphabetical_ranks(labels).take(label) * 2 + self.crowd, sorted(labels)

    def _hash(self, images: object, image_ranks: IntArray) -> str:
        names = json.dumps([images, self._codes[1]]).encode()
        kinds = np.sort(self.kinds(image_ranks)).astype("<i8")
        return hashlib.sha256(names + kinds.tobytes()).hexdigest()[:32]

    @cached_property
    def class_finder(self) -> ClassFinder:
        return ClassFinder(self.classes, self.label)

    @cached_property
    def most_of_a_class(self) -> int:
        """The largest number of objects of one class in one image."""
        kinds = (self.image * len(self.classes) + self.label)[~self.crowd]
        return int(np.unique(kinds, return_counts=True)[1].max(initial=0))
