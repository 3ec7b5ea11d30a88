"""One object for each kind of shape: boxes, masks, poses and rotated boxes."""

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
from .rotated.kind import RotatedKind

__all__ = ["Outlines", "Overlap", "OverlapRules", "ShapeKind"]

BOXES, MASKS, POSES, ROTATED = BoxKind(), MaskKind(), PoseKind(), RotatedKind()
SHAPE_KINDS: dict[str, ShapeKind] = {kind.name: kind for kind in (BOXES, MASKS, POSES, ROTATED)}


def shape_kind(iou_type: str) -> ShapeKind:
    if iou_type not in SHAPE_KINDS:
        raise InputError(f"There is no iou_type {quote(iou_type)}. Use {', '.join(SHAPE_KINDS)}.")
    return SHAPE_KINDS[iou_type]


def read_shapes(annotations: Annotations, images: Images, image: IntArray) -> dict[str, Any]:
    """Those fields of `Instances`. A row without a box gets that around its shape.

    Shapes are decoded on first use, which the scoring of boxes never gets to.
    """
    boxes = BOXES.build(annotations, images, image)
    others = (kind for kind in SHAPE_KINDS.values() if not kind.scores_the_box)
    kinds = [kind for kind in others if getattr(annotations, kind.key) is not None]
    shapes = {kind.key: Deferred(partial(kind.build, annotations, images, image)) for kind in kinds}
    if annotations.boxless is None or not annotations.boxless.any():
        return {"boxes": boxes, "shapes": shapes}
    if not kinds:
        raise annotations.refuse(int(annotations.boxless.argmax()), "`bbox` is missing.")
    own = max(kinds, key=lambda kind: kind.replaces_the_box and not annotations.obb_is_implied)
    around = own.boxes_around(shapes[own.key].value, are_objects=annotations.scores is None)
    boxes = np.where(annotations.boxless, around, boxes)
    return {"boxes": boxes, "shapes": shapes, "has_upright_boxes": not own.replaces_the_box}
