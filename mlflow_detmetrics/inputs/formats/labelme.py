"""Reads labelme's JSON: a folder with a file for each labelled photo."""

import base64
import io
import math
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from ...arrays import Array
from ...data import Annotations
from ...data.catalog import pixels
from ...data.file_names import has_suffix
from ...errors import InputError, quote
from ...hooks import built_in
from ..files.documents import decode, first_keys
from ..files.drawings import Shape, drawn, ellipse, outline, refuse_as_predictions
from ..files.paths import origin_of, short_name, subfolder_or_self
from ..files.sidecars import Sidecar, photos_for, pictured, reach_of, sidecar_files
from ..request import ReadRequest

_NO_OBJECTS = "point", "points", "line", "linestrip", "__ignore__"


class _Shape(Struct):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    mask: str | None = None


class _File(Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


@built_in
def detmetrics_read(source: Any, request: ReadRequest) -> Annotations | None:
    is_for_us = request.is_for("labelme", recognised=not request.box_format)
    if not isinstance(source, Path) or not is_for_us:
        return None
    if source.is_dir():
        folder = subfolder_or_self(source, "annotations")
        files = sidecar_files(source, ".json", request)
    else:
        folder = source.parent
        files = {source.name: source} if has_suffix(source.name, (".json",)) else {}
    if not (files := {path: file for path, file in files.items() if _is_labelme(file)}):
        return None
    refuse_as_predictions(origin_of(source), "labelme's JSON", request)

    passed_over = Counter[str]()
    sidecars, shapes = zip(*(_read_file(*each, passed_over) for each in files.items()), strict=True)
    photos = photos_for(folder, request)
    images, photo_folder, notes = pictured(sidecars, photos, with_background=source.is_dir())
    found = drawn(origin_of(source), images, shapes, request, passed_over=passed_over)
    return replace(found, format="labelme", photos=photo_folder, notes=found.notes + notes)


def _is_labelme(file: Path) -> bool:
    keys = first_keys(file)
    return bool(keys & {"shapes", "imageData"}) and not keys & {"images", "image_id"}


def _read_file(path: str, file: Path, passed_over: Counter[str]) -> tuple[Sidecar, list[Shape]]:
    document, shapes = decode(file, lambda _: _File), []
    for at, each in enumerate(document.shapes):
        place, label = f"{short_name(file)}, shape {at}", str(each.label).strip()
        if (kind := label if label == "__ignore__" else each.shape_type) in _NO_OBJECTS:
            passed_over[kind] += 1
            continue
        try:
            shapes.append(Shape(place, label, group=each.group_id, **_geometry(each)))
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    size = pixels(document.image_width), pixels(document.image_height)
    reach = reach_of([shape.corners for shape in shapes])
    return Sidecar(path, document.image_path or "", size, reach), shapes


def _geometry(shape: _Shape) -> dict[str, Any]:
    if not str(shape.label).strip():
        raise InputError("it has no label. Add one.")
    if shape.shape_type in (None, "polygon"):
        return outline(shape.points)
    if shape.shape_type in ("oriented_rectangle", "rotation"):  # The second is X-AnyLabeling's.
        return outline(shape.points, fewest=4) | {"is_box": True, "is_turned": True}
    left, top, right, bottom = corners = outline(shape.points, fewest=2)["corners"]
    if shape.shape_type == "rectangle":  # It can be drawn from any corner.
        return outline([left, top, right, top, right, bottom, left, bottom]) | {"is_box": True}
    if shape.shape_type == "circle":
        radius = math.dist(*shape.points[:2])
        return ellipse(*shape.points[0], radius, radius)
    if shape.shape_type == "mask":  # Its two points are its first and last pixel.
        corners = [int(left), int(top), int(right) + 1, int(bottom) + 1]
        return {"corners": corners, "bitmap": partial(_bitmap, shape.mask or "")}
    raise InputError(
        f"its shape_type is {quote(shape.shape_type)}. Rectangles, upright or rotated, polygons, "
        "circles and masks are read."
    )


def _bitmap(text: str) -> Array:
    from PIL import Image

    try:
        with Image.open(io.BytesIO(base64.b64decode(text)), formats=["PNG"]) as picture:
            return np.asarray(picture.convert("L")) > 0
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise InputError("its `mask` is not a PNG in base64. Draw it again.") from None
