"""From the five numbers of a rotated box to its corners."""

import numpy as np

from ...arrays import Array, FloatArray
from ...arrays.threads import in_chunks
from ...errors import InputError

# Each is centre x, centre y, width, height and an angle. This is its unit, in radians clockwise.
ROTATED_FORMATS = {
    "cxcywh_rad_cw": 1.0,
    "cxcywh_rad_ccw": -1.0,
    "cxcywh_deg_cw": np.pi / 180,
    "cxcywh_deg_ccw": -np.pi / 180,
}
NAME_THE_ANGLE = (
    "Rotated boxes need iou_type='obb', and a box_format that names the angle's unit and its "
    f"direction on the screen: {', '.join(ROTATED_FORMATS)}. detectron2's is the last."
)
_ALONG, _ACROSS = np.array([[-0.5, 0.5, 0.5, -0.5], [-0.5, -0.5, 0.5, 0.5]])[..., None]


def in_radians(boxes: Array, box_format: str) -> FloatArray:
    """A copy of `(N, 5)` boxes whose angles are in radians clockwise, within one turn."""
    boxes = np.array(boxes, np.float64)
    with np.errstate(invalid="ignore"):
        boxes[:, 4] = np.fmod(boxes[:, 4] * ROTATED_FORMATS[box_format], 2 * np.pi)
    return boxes


def corners_of(boxes: Array, origin: str = "A source") -> FloatArray:
    """`(N, 5)` in radians clockwise -> `(N, 4, 2)`. A negative size gives NaN."""
    _refuse_degrees(np.abs(boxes[:, 4]), origin)
    corners = np.empty((2, 4, len(boxes)))

    def fill(rows: slice) -> None:
        x, y, width, height, angle = np.array(boxes[rows].T, np.float64, order="C")
        with np.errstate(invalid="ignore", over="ignore"):
            turn = np.array([np.cos(angle), np.sin(angle)])
            turn[np.abs(turn) < 1e-15] = 0  # So that a right angle leaves a box exactly upright.
            turn[:, (width < 0) | (height < 0)] = np.nan
            (cos, sin), along, across = turn, _ALONG * width, _ACROSS * height
            np.add(x, along * cos - across * sin, out=corners[0, :, rows])
            np.add(y, along * sin + across * cos, out=corners[1, :, rows])

    in_chunks(fill, len(boxes))
    return corners.T


def _refuse_degrees(angles: Array, origin: str) -> None:
    """As radians, most would be over a turn, and some over four. A few wild ones are no proof."""
    angles = angles[(angles > 0) & (angles <= 360)]
    if (largest := angles.max(initial=0)) >= 25 and (angles > 7).mean() > 0.5:
        raise InputError(
            f"{origin} has angles of up to {largest:g}, where radians are expected. "
            f"{NAME_THE_ANGLE}"
        )


def turned_about(points: FloatArray, pivot: Array, degrees: Array | float) -> FloatArray:
    """`(..., 2)` points, turned clockwise on the screen."""
    (x, y), angle = np.moveaxis(points - pivot, -1, 0), np.radians(degrees)
    cos, sin = (np.round(each(angle), 15) for each in (np.cos, np.sin))
    return pivot + np.stack([x * cos - y * sin, x * sin + y * cos], axis=-1)


def upright_corners(boxes: Array) -> FloatArray:
    """`(..., 4)` left, top, right and bottom -> `(..., 4, 2)`."""
    return np.asarray(boxes, np.float64)[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]
