"""Turns the shapes that people draw in a labelling tool into objects."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from pycocotools import mask as mask_api

from ...arrays import Array, FloatArray
from ...data import Annotations, ImageInfo
from ...data.ids import id_column
from ...errors import InputError, counted, examples, quote
from ...shapes.mask.bitmaps import encode_window
from ...shapes.mask.polygons import encode_polygon, finite_numbers
from ...shapes.rotated.angles import turned_about, upright_corners
from ..joining.class_names import names_by_id
from ..request import ReadRequest
from .names import class_columns

_TURNS = np.linspace(0, 2 * np.pi, 64, endpoint=False)


class Shape(NamedTuple):
    """One drawn shape.

    Attributes:
        place: Names it in messages.
        corners: Of the box around it: left, top, right and bottom.
        polygon: `(K, 2)`, where it has an outline.
        bitmap: Makes its pixels within `corners`, where it is painted.
        is_turned: It is a rotated box.
        group: Outlines and bitmaps of one group and label are parts of one object.
    """

    place: str
    label: str
    corners: Sequence[float]
    polygon: FloatArray | None = None
    bitmap: Callable[[], Array] | None = None
    group: Hashable = None
    is_box: bool = False
    is_turned: bool = False


def outline(points: Any, *, fewest: int = 3) -> dict[str, Any]:
    """The `corners` and the `polygon` of a shape, from its pairs of x and y."""
    numbers = finite_numbers(points, "points")
    if len(numbers) % 2 or len(numbers) < 2 * fewest:
        raise InputError(f"the points are {quote(points)}. Give {fewest} or more pairs of x and y.")
    polygon = numbers.reshape(-1, 2)
    return {"corners": [*polygon.min(axis=0), *polygon.max(axis=0)], "polygon": polygon}


def ellipse(x: float, y: float, across: float, down: float) -> dict[str, Any]:
    """As `outline`, from the centre and the two radii."""
    return outline(np.column_stack([x + across * np.cos(_TURNS), y + down * np.sin(_TURNS)]))


def turned(
    geometry: dict[str, Any], degrees: float, pivot: Sequence[float] | None = None
) -> dict[str, Any]:
    """A box or an outline, turned clockwise about its centre or the `pivot`."""
    if not degrees % (360 if pivot else 180):
        return geometry
    if "bitmap" in geometry:
        raise InputError(f"the mask is turned by {degrees:g} degrees. Export it upright.")
    corners = upright_corners(geometry["corners"])
    about = np.array(pivot or corners.mean(axis=0))
    polygon = turned_about(geometry.get("polygon", corners), about, degrees)
    return geometry | outline(polygon) | {"is_turned": "is_box" in geometry}


def refuse_as_predictions(origin: str, tool: str, request: ReadRequest) -> None:
    if request.truth is not None:
        raise InputError(f"{origin} is {tool}, which has no scores. Is it the truth?")


def drawn(
    origin: str,
    images: Sequence[ImageInfo],
    shapes: Sequence[Sequence[Shape]],
    request: ReadRequest,
    *,
    passed_over: Counter[str],
    classes: Sequence[str] = (),
) -> Annotations:
    """The objects that the `shapes` of each image make.

    Args:
        passed_over: Counts the shapes that are no objects, such as lines, by their kind.
        classes: Any that the tool lists, with or without objects.
    """
    objects = [(at, parts) for at, own in enumerate(shapes) for parts in _objects(own)]
    left_out = f"{counted(passed_over.total(), 'shape')} ({examples(passed_over)})"
    if passed_over and not objects:
        raise InputError(
            f"{origin} has only {left_out}, and no boxes, polygons or masks. For poses, export "
            "COCO keypoints."
        )
    has_masks = any(not part.is_box for _, parts in objects for part in parts)
    is_turned = np.array([parts[0].is_turned for _, parts in objects], bool)
    return Annotations(
        origin=origin,
        images=images,
        image_ids=id_column([each.id for each in images], np.array([at for at, _ in objects], int)),
        boxes=np.reshape([_around(parts) for _, parts in objects], (-1, 4)),
        box_format="xyxy",
        masks=partial(_masks, objects, images) if has_masks else None,
        obb=partial(_quadrilaterals, objects),
        boxless=is_turned,
        locate=[parts[0].place for _, parts in objects].__getitem__,
        notes=(f"Left out {left_out} of {origin}, as no objects.",) if passed_over else (),
        **class_columns(
            [parts[0].label for _, parts in objects], names_by_id(request.class_names), classes
        ),
    )


def _objects(shapes: Sequence[Shape]) -> Iterator[list[Shape]]:
    """The parts of each object. Two boxes are two objects, even in one group."""
    groups: dict[Hashable, list[Shape]] = defaultdict(list)
    for at, shape in enumerate(shapes):
        groups[at if shape.group is None else (shape.label, shape.group)].append(shape)
    for parts in groups.values():
        yield from ([part] for part in parts) if sum(p.is_box for p in parts) > 1 else [parts]


def _around(parts: Sequence[Shape]) -> Sequence[float]:
    if len(parts) == 1:
        return parts[0].corners
    corners = np.array([part.corners for part in parts])
    return [*corners[:, :2].min(axis=0), *corners[:, 2:].max(axis=0)]


def _quadrilaterals(objects: Sequence[tuple[int, list[Shape]]]) -> FloatArray:
    corners = np.empty((len(objects), 4, 2))
    for row, (_, parts) in enumerate(objects):
        shape, *others = [part for part in parts if part.is_box] or parts
        if shape.polygon is None and shape.is_box:
            corners[row] = upright_corners(np.array(shape.corners))
        elif others or shape.polygon is None or len(shape.polygon) != 4:
            raise InputError(
                f"{shape.place}: among rotated boxes, this is neither a box nor a polygon of four "
                "corners. Draw it as one, or remove it."
            )
        else:
            corners[row] = shape.polygon
    return corners


def _masks(
    objects: Sequence[tuple[int, list[Shape]]], images: Sequence[ImageInfo]
) -> Iterator[Any]:
    for at, parts in objects:
        parts = [part for part in parts if not part.is_box] or parts
        polygons = [part.polygon for part in parts if part.polygon is not None]
        if not any(part.bitmap for part in parts):
            yield [polygon.ravel() for polygon in polygons] or None
            continue
        size = images[at].height, images[at].width
        try:
            pieces = [encode_polygon(polygon, size) for polygon in polygons]
            pieces += [_painted(part.bitmap(), part.corners, size) for part in parts if part.bitmap]
        except InputError as error:
            raise InputError(f"{parts[0].place}: {error}") from None
        yield mask_api.merge([piece | {"size": list(size)} for piece in pieces])


def _painted(bitmap: Array, corners: Sequence[float], size: tuple[int, int]) -> dict[str, Any]:
    left, top = int(corners[0]), int(corners[1])
    inside = bitmap[max(-top, 0) : max(size[0] - top, 0), max(-left, 0) : max(size[1] - left, 0)]
    window = inside if inside.size else np.zeros((1, 1), bool)
    return encode_window(window, (max(top, 0), max(left, 0)), size)
