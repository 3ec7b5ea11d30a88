"""Reads COCO data sets and results: from JSON files, loaded objects, or a pycocotools `COCO`."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ..data.annotations import Annotations
from ..data.arrays import FloatArray
from ..data.catalog import ClassInfo, ImageInfo
from ..data.ids import as_id
from ..errors import InputError, quote
from ..hooks import hookimpl
from .documents import convert, decode
from .request import ReadRequest

_Id = int | float | str


class _Row(msgspec.Struct, gc=False):
    image_id: _Id
    category_id: _Id
    bbox: tuple[float, ...] | None = None


class _Object(_Row, gc=False):
    area: float | None = None
    iscrowd: bool | float | None = None


class _Detection(_Row, gc=False, kw_only=True):
    score: float


class _Image(msgspec.Struct, gc=False):
    id: _Id
    file_name: str | int | None = None
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct):
    id: _Id
    name: str | int | float | None = None


class _TruthFile(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Object] | None
    categories: list[_Category] | None = None


class _PredictionsFile(msgspec.Struct):
    annotations: list[_Detection] | None
    images: list[_Image] | None = None
    categories: list[_Category] | None = None


@hookimpl
def detmetrics_read(source: Any, request: ReadRequest) -> Annotations | None:
    source = getattr(source, "dataset", source)
    is_file = isinstance(source, Path) and not source.is_dir()
    is_loaded = isinstance(source, Mapping | list | tuple)
    recognised = source.suffix.lower() == ".json" if is_file else is_loaded
    if not (is_file or is_loaded) or not request.is_for("coco", recognised=recognised):
        return None

    is_truth = request.truth is None
    origin = source.name if is_file else f"the {request.role}"
    schema = _TruthFile | list[Any] if is_truth else _PredictionsFile | list[_Detection]
    document = decode(source, schema) if is_file else convert(source, schema, origin)
    if isinstance(document, list):
        if is_truth:
            raise InputError(
                f"{origin} is a list, as predictions are. The truth comes first, and is an object "
                "with `images`, `annotations` and `categories`."
            )
        document = _PredictionsFile(document)

    rows = document.annotations or []
    return Annotations(
        origin=origin,
        image_ids=[row.image_id for row in rows],
        class_ids=[row.category_id for row in rows],
        boxes=_boxes(rows, origin),
        box_format=request.box_format or "xywh",
        scores=None if is_truth else np.array([row.score for row in rows], np.float64),
        areas=np.array([row.area for row in rows], np.float64) if is_truth else None,
        crowd=np.array([bool(row.iscrowd) for row in rows], bool) if is_truth else None,
        images=list(map(_image_info, document.images)) if is_truth or document.images else None,
        classes=list(map(_class_info, document.categories)) if document.categories else None,
    )


def _boxes(rows: Sequence[_Row], origin: str) -> FloatArray:
    boxes = [row.bbox or () for row in rows]
    if set(map(len, boxes)) - {4}:
        at, row = next((at, row) for at, row in enumerate(rows) if len(boxes[at]) != 4)
        given = quote(list(boxes[at])) if row.bbox else "missing"
        rotated = " Rotated boxes cannot be scored." if len(boxes[at]) in (5, 8) else ""
        raise InputError(
            f"{origin}, entry {at} (image {quote(row.image_id)}): `bbox` is "
            f"{given}, and must be four numbers.{rotated}"
        )
    return np.fromiter(chain.from_iterable(boxes), np.float64, 4 * len(boxes)).reshape(-1, 4)


def _image_info(image: _Image) -> ImageInfo:
    name = "" if image.file_name is None else str(image.file_name)
    return ImageInfo(as_id(image.id), name, _pixels(image.width), _pixels(image.height))


def _pixels(side: float | None) -> int:
    return round(side) if side and 0 < side < 2**31 else 0


def _class_info(category: _Category) -> ClassInfo:
    return ClassInfo(as_id(category.id), "" if category.name is None else str(category.name))
