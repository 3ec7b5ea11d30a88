"""Upright boxes: `iou_type="bbox"`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array, BoolArray, FloatArray, IntArray
from ..arrays.tensors import RowShapeError, stack_rows
from ..data import Annotations, Images, Instances, Predictions, Truth
from ..data.boxes import BOX_FORMATS, all_sound, sound, to_xywh
from ..errors import InputError
from .base import OverlapRules, ShapeKind, repair_note
from .resizing import Resize
from .rotated.angles import NAME_THE_ANGLE

_COLUMNS = "x", "y", "width", "height"
_ONE_MORE_PIXEL = np.array([[0], [0], [1], [1]])


class BoxKind(ShapeKind):
    """A stack is `(N, 4)`, and a column `(4, N)`."""

    name, key, plural = "bbox", "boxes", "boxes"
    scores_the_box = True

    def stack(self, images: Sequence[Any], name: str) -> tuple[Array, list[int]]:
        try:
            return stack_rows(images, name, (4,))
        except RowShapeError as error:
            cure = f" {NAME_THE_ANGLE}" if error.found[-1:] == (5,) else ""
            raise InputError(f"{error}{cure}") from None

    def to_original(self, shapes: Any, resize: Resize) -> FloatArray:
        """From corners or, where there is no margin, from any format."""
        return resize.points(shapes.reshape(-1, 2, 2)).reshape(-1, 4)

    def paired_lengths(self, first: Array, second: Array) -> tuple[list[Array], list[Array]]:
        ours, theirs = ([x, y, w, h, x + y, x + w + y + h] for x, y, w, h in (first.T, second.T))
        return ours, theirs

    def repair(self, stacked: Array) -> list[str]:
        if all_sound(stacked.T):
            return []
        broken = ~sound(stacked.T)
        stacked[broken] = 0
        note = repair_note(broken, "box", "not finite or inverted", "zero size")
        return [f"{note} If not, check box_format."]

    def build(self, annotations: Annotations, images: Images, image: IntArray) -> FloatArray:
        boxes = to_xywh(annotations.boxes, annotations.box_format)
        if not all_sound(boxes):
            row = int(np.argmin(sound(boxes)))
            raise annotations.refuse(row, _fault(annotations, row, boxes[:, row]))
        return boxes

    def of(self, instances: Instances) -> FloatArray:
        if not instances.has_upright_boxes:
            raise InputError(
                f"Rotated boxes are not scored as upright ones, and there are some in "
                f"{instances.origin}. Pass iou_type='obb' (--iou-type obb)."
            )
        return instances.boxes

    def boxes_around(self, column: FloatArray, *, are_objects: bool) -> FloatArray:
        return column

    def pack(self, instances: Instances) -> dict[str, Array]:
        return dict(zip(_COLUMNS, instances.boxes, strict=True))

    def unpack(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        return {"boxes": np.column_stack([arrays[name] for name in _COLUMNS])}

    def as_coco(self, instances: Instances) -> dict[str, list[Any]]:
        return {"area": instances.box_areas.tolist()}

    def overlap(self, truth: Truth, predictions: Predictions, rules: OverlapRules) -> "BoxOverlap":
        found, wanted = self.of(predictions), self.of(truth)
        if rules.inclusive:
            found, wanted = found + _ONE_MORE_PIXEL, wanted + _ONE_MORE_PIXEL
        return BoxOverlap(found, wanted, rules.crowd)

    def object_areas(self, truth: Truth) -> FloatArray:
        return truth.area

    def notes(self, truth: Truth, wanted: BoolArray) -> list[str]:
        """YOLO writes a rotated box as it does a polygon."""
        if truth.format != "yolo" or "obb" not in truth.shapes:
            return []
        return [
            f"Every polygon of {truth.origin} has four corners, and was scored as the upright box "
            "around it. If they are rotated boxes, pass iou_type='obb' (--iou-type obb)."
        ]


@dataclass(frozen=True)
class BoxOverlap:
    """The `Overlap` of boxes."""

    detection_boxes: FloatArray
    object_boxes: FloatArray
    crowd: BoolArray

    def detection_areas(self) -> FloatArray:
        return self.detection_boxes[2] * self.detection_boxes[3]

    def reach(self, objects: IntArray, widest: FloatArray, threshold: float) -> FloatArray:
        # At least `threshold` of the detection's width lies inside the object. From 0.5 on, so
        # does its centre; below that, the centre can be outside by the rest of the half width.
        share = min(threshold, 0.5) * 0.999  # The margin covers rounding.
        sides = self.object_boxes[2:].take(objects, axis=1)
        return sides / 2 + (0.5 - share) * np.minimum(sides / share, widest)

    def measure(self, detections: IntArray, objects: IntArray, threshold: float) -> FloatArray:
        found = self.detection_boxes.take(detections, axis=1)
        wanted = self.object_boxes.take(objects, axis=1)
        areas = found[2] * found[3], wanted[2] * wanted[3]
        return iou(intersection(found, wanted), *areas, self.crowd.take(objects))


def intersection(first: FloatArray, second: FloatArray) -> FloatArray:
    """The area that each pair of boxes shares. `(4, N)`, `(4, N)` -> `(N,)`."""
    sides = np.minimum(first[:2] + first[2:], second[:2] + second[2:])
    sides -= np.maximum(first[:2], second[:2])
    np.maximum(sides, 0, out=sides)
    return sides[0] * sides[1]


def iou(
    shared: FloatArray, detection_area: FloatArray, object_area: FloatArray, crowd: BoolArray
) -> FloatArray:
    """Intersection over union; against a crowd, over the detection's area.

    The order of operations is pycocotools', so that values on a threshold fall on the same side.
    """
    union = np.where(crowd, detection_area, detection_area + object_area - shared)
    return shared / np.maximum(union, np.finfo(np.float64).tiny)


def _fault(annotations: Annotations, row: int, box: FloatArray) -> str:
    given, layout = annotations.boxes[row].tolist(), annotations.box_format
    if not sound(np.abs(box)):
        return f"the box is {given}. Coordinates must be finite numbers of pixels."
    side, size = ("width", box[2]) if box[2] < 0 else ("height", box[3])
    shown = "negative" if layout == "xyxy" else f"{size:g}"  # Only what was given.
    return f"box {side} is {shown} in {given}, read as {BOX_FORMATS[layout]}. {_cure(annotations)}"


def _cure(annotations: Annotations) -> str:
    """Another format is offered only if all boxes are sound in it."""
    other = "xywh" if annotations.box_format == "xyxy" else "xyxy"
    if not all_sound(to_xywh(annotations.boxes, other)):
        return f"Correct the box: box_format='{other}' cannot read these numbers either."
    centres = ", or 'cxcywh' if they start with the centre" if other == "xywh" else ""
    return (
        f"If the boxes are {BOX_FORMATS[other]}, pass box_format='{other}' "
        f"(--box-format {other}){centres}."
    )
