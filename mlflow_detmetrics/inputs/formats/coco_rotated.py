"""The ways in which COCO's rows hold a rotated box."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...arrays import Array, FloatArray
from ...arrays.packing import MISFITS, packed_rows
from ...data import Annotations
from ...data.boxes import from_xywh, to_xywh
from ...errors import quote
from ...shapes.rotated.angles import (
    NAME_THE_ANGLE,
    ROTATED_FORMATS,
    corners_of,
    in_radians,
    turned_about,
    upright_corners,
)
from .coco_schema import UNSET
from .coco_shapes import are_absent, decoded_rows

_DETECTRON2_MODES = "4", "XYWHA_ABS"


def has_five_numbers(annotations: Annotations) -> bool:
    """Whether any `bbox` has, while `boxes` still has the five columns of `Box`."""
    return bool((annotations.boxes[:, 4:] != UNSET).any())


def with_angles_in_bbox(
    annotations: Annotations, modes: Sequence[Any], box_format: str | None
) -> Annotations:
    """Their meaning must be stated: by the user, or by detectron2's `bbox_mode` in every row."""
    if modes and all(str(getattr(mode, "name", mode)) in _DETECTRON2_MODES for mode in modes):
        box_format = "cxcywh_deg_ccw"
    if box_format not in ROTATED_FORMATS:
        row = int((annotations.boxes[:, 4] != UNSET).argmax())
        raise annotations.refuse(row, f"`bbox` has more than four numbers. {NAME_THE_ANGLE}")
    rows = len(boxes := in_radians(annotations.boxes, box_format))
    return replace(annotations, obb=boxes, boxes=np.zeros((rows, 4)), boxless=np.ones(rows, bool))


def with_rotated_boxes(
    annotations: Annotations, rows: Mapping[str, Any], box_format: str | None
) -> Annotations:
    """From `obb`, Ultralytics' `rbox`, CVAT's `rotation`, or polygons of four corners."""
    for key, unit in (("obb", box_format), ("rbox", None)):
        if not are_absent(rows[key]):
            return replace(annotations, obb=partial(_field, annotations, key, rows[key], unit))
    if box_format in ROTATED_FORMATS and len(annotations.boxes):
        raise annotations.refuse(0, f"box_format is {box_format!r}, but `bbox` has no angle.")
    degrees = np.array(list(map(_rotation, rows.get("attributes", ()))))
    if not np.isnan(degrees).all():
        return _as_cvat_means_them(annotations, degrees)
    if annotations.masks is not None:
        return replace(annotations, obb=partial(_polygons, annotations, None), obb_is_implied=True)
    return annotations


def _field(annotations: Annotations, key: str, parts: list[Any], box_format: str | None) -> Array:
    def with_unit(boxes: Array) -> Array:
        return in_radians(boxes, box_format) if box_format in ROTATED_FORMATS else boxes

    rows = decoded_rows(parts, annotations.origin)
    with suppress(*MISFITS):
        return with_unit(packed_rows(rows, 5))
    corners = np.empty((len(rows), 4, 2))
    for row, given in enumerate(rows):
        if len(numbers := _numbers(given)) == 8:
            corners[row] = numbers.reshape(4, 2)
        elif len(numbers) == 5:
            corners[row] = corners_of(with_unit(numbers[None]), annotations.origin)
        else:
            raise annotations.refuse(
                row,
                f"`{key}` is {'missing' if given is None else quote(given)}. Give every row centre "
                "x, centre y, width, height and radians clockwise, or four corners.",
            )
    return corners


def _rotation(attributes: Any) -> float:
    angle = attributes.get("rotation") if isinstance(attributes, dict) else None
    return angle if isinstance(angle, int | float) else np.nan


def _as_cvat_means_them(annotations: Annotations, degrees: FloatArray) -> Annotations:
    """`bbox` is the box as it was before it was turned about its centre."""
    with np.errstate(invalid="ignore"):
        is_turned = ~np.isnan(degrees) & (degrees % 180 != 0)
        ends = from_xywh(to_xywh(annotations.boxes, annotations.box_format), "xyxy")
        boxes = upright_corners(ends)
        turns = np.where(is_turned, degrees, 0)[:, None]
        boxes = turned_about(boxes, boxes.mean(axis=1, keepdims=True), turns)
    if is_turned.any():
        boxless = is_turned if annotations.boxless is None else is_turned | annotations.boxless
        annotations = replace(annotations, boxless=boxless)
    obb = partial(_polygons, annotations, (boxes, degrees))
    return replace(annotations, obb=obb, obb_is_implied=not is_turned.any())


def _polygons(annotations: Annotations, boxes: tuple[Array, Array] | None) -> FloatArray:
    """`boxes` has corners for all rows, and CVAT's degrees: NaN where it has stated none."""
    rows = len(annotations.boxes)
    corners, degrees = boxes or (np.empty((rows, 4, 2)), np.full(rows, np.nan))
    masks = annotations.loaded("masks")
    if annotations.masks is None:
        return corners
    # Run lengths come as one column, which has no rows to go through.
    for row, parts in enumerate([None] * rows if isinstance(masks, tuple) else masks):
        numbers, is_box = _numbers(parts), not np.isnan(degrees[row]) or (boxes and parts == [])
        is_closed = len(numbers) == 10 and (numbers[:2] == numbers[8:]).all()
        if (len(numbers) == 8 or is_closed) and not abs(degrees[row]) > 0:
            corners[row] = numbers[:8].reshape(4, 2)
        elif not is_box:
            problem = "it has no `obb`, and its mask is not a polygon of four corners."
            raise annotations.refuse(row, f"iou_type 'obb' needs rotated boxes, but {problem}")
    return corners


def _numbers(given: Any) -> FloatArray:
    """Empty for anything but numbers."""
    try:
        return np.array(given, np.float64).ravel()
    except (TypeError, ValueError, OverflowError):
        return np.empty(0)
