"""Rotated boxes that come under `boxes`, in a format that the user or torchvision has named."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...arrays.tensors import RowShapeError, stack_rows
from ...data.boxes import BOX_FORMATS
from ...errors import InputError, quote
from ...shapes import BOXES, ROTATED
from ...shapes.rotated.angles import ROTATED_FORMATS, in_radians

ALL_FORMATS = *BOX_FORMATS, *ROTATED_FORMATS
_OF_TORCHVISION = "XYWHR", "CXCYWHR", "XYXYXYXY"


def check_any_format(box_format: str) -> None:
    if box_format not in ALL_FORMATS:
        raise InputError(f"box_format is {quote(box_format)}; use one of {', '.join(ALL_FORMATS)}.")


def upright_format(box_format: str) -> str:
    """That of the four numbers which may come beside rotated boxes."""
    return "xyxy" if box_format in ROTATED_FORMATS else box_format


def with_rotated_boxes(image: Mapping[str, Any], box_format: str = "") -> Mapping[str, Any]:
    """With any such boxes under `obb`, as corners or in radians clockwise."""
    key = ROTATED.key if ROTATED.key in image else BOXES.key
    given, own = image.get(key), image.get("box_format")
    box_format = own if isinstance(own, str) and own in ROTATED_FORMATS else box_format
    if (layout := getattr(getattr(given, "format", None), "name", None)) in _OF_TORCHVISION:
        boxes = _of_torchvision(given, layout)
    elif box_format in ROTATED_FORMATS and given is not None:
        try:
            boxes = in_radians(stack_rows([given], repr(key), (5,))[0], box_format)
        except RowShapeError:
            if key == BOXES.key:
                raise
            return image  # Corners have no angle.
    else:
        return image
    return {name: value for name, value in image.items() if name != key} | {ROTATED.key: boxes}


def _of_torchvision(given: Any, layout: str) -> Any:
    """It turns counter-clockwise in degrees, and XYWHR about the corner that it gives."""
    if layout == "XYXYXYXY":
        return given
    boxes = in_radians(stack_rows([given], "`boxes`", (5,))[0], "cxcywh_deg_ccw")
    if layout == "XYWHR":
        _, _, width, height, angle = boxes.T
        boxes[:, 0] += (width * np.cos(angle) - height * np.sin(angle)) / 2
        boxes[:, 1] += (width * np.sin(angle) + height * np.cos(angle)) / 2
    return boxes
