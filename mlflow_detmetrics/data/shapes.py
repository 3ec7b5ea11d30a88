"""Masks and poses on the way in. They are decoded on first use, which boxes never get to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from .annotations import Annotations
from .arrays import FloatArray, IntArray
from .boxes import checked_boxes
from .catalog import Images
from .masks import Masks
from .poses import Poses, build_poses
from .segmentations import build_masks

Column = TypeVar("Column", Masks, Poses)


@dataclass(frozen=True, eq=False)
class Deferred(Generic[Column]):
    """A column that is built when its `value` is first asked for."""

    build: Callable[[], Column]

    @cached_property
    def value(self) -> Column:
        return self.build()

    def take(self, rows: IntArray, axis: int = -1) -> "Deferred[Column]":
        return replace(self, build=partial(self._taken, rows))

    def _taken(self, rows: IntArray) -> Column:
        return self.value.take(rows)


class Shapes(NamedTuple):
    boxes: FloatArray
    masks: Deferred[Masks] | None
    poses: Deferred[Poses] | None


def read_shapes(annotations: Annotations, images: Images, image: IntArray) -> Shapes:
    """The shapes of all rows. One without a box gets the box around its mask or its pose."""
    masks, poses = None, None
    if annotations.masks is not None:
        masks = Deferred(partial(build_masks, annotations, images, image))
    if annotations.keypoints is not None:
        poses = Deferred(partial(build_poses, annotations))
    boxes = checked_boxes(annotations)
    if annotations.boxless is not None and annotations.boxless.any():
        if (outline := masks or poses) is None:
            raise annotations.refuse(int(annotations.boxless.argmax()), "`bbox` is missing.")
        shapes = outline.value
        if isinstance(shapes, Poses) and annotations.scores is None:
            shapes = shapes.only_labelled()
        boxes = np.where(annotations.boxless, shapes.boxes, boxes)
    return Shapes(boxes, masks, poses)
