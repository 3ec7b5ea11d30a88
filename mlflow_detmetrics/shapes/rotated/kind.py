"""Rotated boxes as a kind of shape."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ...arrays import Array, BoolArray, FloatArray, IntArray
from ...arrays.tensors import RowShapeError, stack_rows, to_numpy
from ...data import Annotations, Images, Instances, Predictions, Truth
from ...errors import InputError, counted
from ..base import OverlapRules, ShapeKind, repair_note
from ..lengths import per_outline
from ..outlines import Outlines, ring_table
from ..resizing import Resize
from .angles import corners_of
from .column import Quads, build_quads
from .overlap import QuadOverlap, banded_areas


class RotatedKind(ShapeKind):
    """A stack is `(N, 4, 2)` corners, and a column is `Quads`."""

    name, key, plural = "obb", "obb", "rotated boxes"
    replaces_the_box = True

    def stack(self, images: Sequence[Any], name: str) -> tuple[Array, list[int]]:
        try:
            boxes, counts = stack_rows(images, name, (5,))
        except RowShapeError:
            corners = [_corners(image, name) for image in images]
            return np.concatenate(corners), list(map(len, corners))
        is_padding = (boxes == -1).all(axis=1, keepdims=True)
        return corners_of(np.where(is_padding, 0, boxes), name), counts

    def to_original(self, shapes: Any, resize: Resize) -> FloatArray:
        """Clipping its corners would make another shape of it."""
        return resize.unclipped(self.stack([shapes], "`obb`")[0])

    def paired_lengths(self, first: Array, second: Array) -> tuple[list[Array], list[Array]]:
        return _extents(Quads.of(first)), _extents(Quads.of(second))

    def blank(self, stacked: Array) -> BoolArray:
        return np.logical_not(stacked.any(axis=(1, 2)))

    def repair(self, stacked: Array) -> list[str]:
        stacked[broken := Quads.of(stacked).unsound()] = 0
        note = repair_note(broken, "rotated box", "not finite or inverted", "zero size")
        return [note] * bool(broken.any()) + _untangle(stacked, "predicted")

    def repair_objects(self, stacked: Array) -> list[str]:
        return _untangle(stacked, "labelled")

    def build(self, annotations: Annotations, images: Images, image: IntArray) -> Quads:
        return build_quads(annotations)

    def of(self, instances: Instances) -> Quads:
        return super().of(instances) if len(instances) else Quads(np.empty((2, 4, 0)))

    def boxes_around(self, column: Quads, *, are_objects: bool) -> FloatArray:
        return column.boxes

    def pack(self, instances: Instances) -> dict[str, Array]:
        boxless = np.full(len(instances), not instances.has_upright_boxes)
        return {"corners": self.of(instances).corners, "boxless": boxless}

    def unpack(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        return {"obb": arrays["corners"].T, "boxless": arrays["boxless"]}

    def overlap(self, truth: Truth, predictions: Predictions, rules: OverlapRules) -> QuadOverlap:
        return QuadOverlap(self.of(predictions), self.of(truth), rules.crowd)

    def object_areas(self, truth: Truth) -> FloatArray:
        return truth.areas_or(banded_areas(self.of(truth)))

    def misreadings(self, predictions: Predictions) -> Iterator[tuple[Any, str]]:
        quads = self.of(predictions)
        x, y = quads.corners
        cure = "Negate them, or name their direction in `box_format`, such as 'cxcywh_rad_ccw'."
        mirrored = Quads(np.array([x, 2 * y.mean(axis=0) - y]), quads.are_rectangles)
        yield mirrored, f"The predicted angles seem to turn the other way. {cure}"

    def lengths(self, truth: Truth) -> dict[str, list[FloatArray]]:
        quads = self.of(truth)
        areas = [per_outline(self.object_areas(truth), quads.boxes)]
        return {self.plural: _extents(quads), "areas": areas}

    def outlines(self, instances: Instances, rows: IntArray, detail: int) -> Outlines:
        return Outlines.of_table(*ring_table(self.of(instances).take(rows).corners.T))


def _corners(image: Any, name: str) -> FloatArray:
    given = to_numpy(image)
    if given.shape[-2:] == (4, 2) or given.shape[-1:] == (8,):
        return stack_rows([given.reshape(-1, 4, 2)], name, (4, 2))[0].astype(np.float64)
    if given.size and given.shape[-1:] != (5,):
        raise InputError(
            f"{name} has the shape {given.shape}. Give (N, 5) centre x, centre y, width, height "
            "and radians clockwise, or (N, 4, 2) corners."
        )
    return corners_of(stack_rows([given], name, (5,))[0], name)


def _extents(quads: Quads) -> list[FloatArray]:
    """Where the corners lie along four directions, whichever corner comes first."""
    x, y = quads.corners
    return [row for along in (x, y, (x + y) / 2, (x - y) / 2) for row in np.sort(along, axis=0)]


def _untangle(stacked: Array, adjective: str) -> list[str]:
    """Put the corners of each shape whose sides cross in order around their middle."""
    with np.errstate(invalid="ignore", over="ignore"):
        crossed = stacked[rows := Quads.of(stacked).crossing()]
    x, y = (crossed - crossed.mean(axis=1, keepdims=True)).T
    stacked[rows] = np.take_along_axis(crossed, np.arctan2(y, x).T.argsort()[..., None], axis=1)
    count = counted(len(crossed), f"{adjective} rotated box")
    note = f"Repaired {count} whose sides cross, by putting the corners in order."
    return [note] if len(crossed) else []
