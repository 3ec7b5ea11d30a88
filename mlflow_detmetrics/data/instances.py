"""The columns that objects and detections have in common."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from ..arrays import FloatArray, IntArray, order_by
from .catalog import Classes, Images
from .ids import UNKNOWN

Self = TypeVar("Self", bound="Instances")


@dataclass(frozen=True, eq=False)
class Deferred:
    """A column that is built when its `value` is first asked for."""

    build: Callable[[], Any]

    @cached_property
    def value(self) -> Any:
        return self.build()

    def take(self, rows: IntArray) -> "Deferred":
        return Deferred(partial(self._taken, rows))

    def _taken(self, rows: IntArray) -> Any:
        return self.value.take(rows)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Instances:
    """N rows, by image and then in input order. The last axis of every column is the row.

    Attributes:
        image, label: `(N,)` positions in `images` and `classes`.
        boxes: `(4, N)` x, y, width, height.
        shapes: The source's other columns of shapes, which `ShapeKind.of` reads.
        has_upright_boxes: False where `boxes` only enclose the source's rotated ones.
        notes: What reading left out or repaired.
    """

    origin: str
    images: Images
    classes: Classes
    image: IntArray
    label: IntArray
    boxes: FloatArray
    shapes: Mapping[str, Deferred]
    has_upright_boxes: bool = True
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

    @property
    def box_areas(self) -> FloatArray:
        return self.boxes[2] * self.boxes[3]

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
        taken = {key: each.take(rows, -1) for key, each in values.items() if hasattr(each, "take")}
        shapes = {key: column.take(rows) for key, column in self.shapes.items()}
        return replace(self, shapes=shapes, **taken)

    def tidied(self: Self) -> Self:
        """Without the rows of unknown classes, and in order of image."""
        if self.label.min(initial=0) == UNKNOWN:
            return self.take(np.flatnonzero(self.label != UNKNOWN)).tidied()
        if (self.image[1:] < self.image[:-1]).any():
            return self.take(order_by(self.image))
        return self
