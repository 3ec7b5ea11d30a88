"""The columns that objects and detections have in common."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from ..errors import InputError
from .arrays import FloatArray, IntArray, order_by
from .catalog import Classes, Images
from .ids import UNKNOWN
from .masks import Masks, Texts
from .poses import Poses
from .shapes import Deferred

Self = TypeVar("Self", bound="Instances")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Instances:
    """N rows, by image and then in input order. The last axis of every column is the row.

    Attributes:
        image, label: `(N,)` positions in `images` and `classes`.
        boxes: `(4, N)` x, y, width, height.
        masks, poses: Where the source has them.
        notes: What reading left out or repaired.
    """

    origin: str
    images: Images
    classes: Classes
    image: IntArray
    label: IntArray
    boxes: FloatArray
    masks: Deferred[Masks] | None = None
    poses: Deferred[Poses] | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.image)

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} from {self.origin}: {len(self):,} rows, "
            f"{len(self.images):,} images, {len(self.classes):,} classes>"
        )

    @cached_property
    def image_offsets(self) -> IntArray:
        """The first row of each image, then N. `(images + 1,)`."""
        return np.searchsorted(self.image, np.arange(len(self.images) + 1))

    def require_masks(self) -> Masks:
        if not len(self):
            return Masks.of(Texts.of([]), np.empty((2, 0), np.int64))
        if self.masks is None:
            raise InputError(f"iou_type 'segm' needs masks, and there are none in {self.origin}.")
        return self.masks.value

    def require_poses(self) -> Poses:
        if not len(self):
            return Poses(np.empty((0, 1, 3)), np.empty(0, bool))
        if self.poses is None:
            raise InputError(
                f"iou_type 'keypoints' needs poses, and there are none in {self.origin}."
            )
        return self.poses.value

    def groups(self, images: slice, *, by_class: bool) -> IntArray:
        """For the rows on `images`: a small number for each image, or each image and class."""
        rows = slice(*self.image_offsets[[images.start, images.stop]])
        groups = self.image[rows] - images.start
        if by_class:
            groups *= len(self.classes)
            groups += self.label[rows]
        return groups

    def take(self: Self, rows: IntArray) -> Self:
        """These `rows` of every column."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        columns = {name: column for name, column in values.items() if hasattr(column, "take")}
        return replace(self, **{name: c.take(rows, axis=-1) for name, c in columns.items()})

    def tidied(self: Self) -> Self:
        """Without the rows of unknown classes, and in order of image."""
        if self.label.min(initial=0) == UNKNOWN:
            return self.take(np.flatnonzero(self.label != UNKNOWN)).tidied()
        if (self.image[1:] < self.image[:-1]).any():
            return self.take(order_by(self.image))
        return self
