"""One object for each kind of shape: boxes, masks and poses."""

from functools import partial
from typing import Any

import numpy as np

from ..arrays import IntArray
from ..data import Annotations, Images
from ..data.instances import Deferred
from ..errors import InputError, quote
from .base import Overlap, OverlapRules, ShapeKind
from .box import BoxKind
from .mask.kind import MaskKind
from .outlines import Outlines
from .pose.kind import PoseKind

__all__ = ["Outlines", "Overlap", "OverlapRules", "ShapeKind"]

BOXES, MASKS, POSES = BoxKind(), MaskKind(), PoseKind()
SHAPE_KINDS: dict[str, ShapeKind] = {kind.name: kind for kind in (BOXES, MASKS, POSES)}


def shape_kind(iou_type: str) -> ShapeKind:
    if iou_type not in SHAPE_KINDS:
        raise InputError(f"There is no iou_type {quote(iou_type)}. Use {', '.join(SHAPE_KINDS)}.")
    return SHAPE_KINDS[iou_type]


def read_shapes(annotations: Annotations, images: Images, image: IntArray) -> dict[str, Any]:
    """The `boxes` and `shapes` of `Instances`. A row without a box gets that around its shape.

    Shapes are decoded on first use, which the scoring of boxes never gets to.
    """
    boxes = BOXES.build(annotations, images, image)
    others = (kind for kind in SHAPE_KINDS.values() if not kind.scores_the_box)
    kinds = [kind for kind in others if getattr(annotations, kind.key) is not None]
    shapes = {kind.key: Deferred(partial(kind.build, annotations, images, image)) for kind in kinds}
    if annotations.boxless is not None and annotations.boxless.any():
        if not kinds:
            raise annotations.refuse(int(annotations.boxless.argmax()), "`bbox` is missing.")
        column, are_objects = shapes[kinds[0].key].value, annotations.scores is None
        around = kinds[0].boxes_around(column, are_objects=are_objects)
        boxes = np.where(annotations.boxless, around, boxes)
    return {"boxes": boxes, "shapes": shapes}
