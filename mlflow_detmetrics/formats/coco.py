"""Reads COCO data sets and results: from JSON files, loaded objects, or a pycocotools `COCO`."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, repeat
from operator import attrgetter, is_
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Raw

from ..data.annotations import Annotations
from ..data.catalog import ClassInfo, ImageInfo, base_name, pixels, sliceable
from ..data.ids import as_id
from ..data.segmentations import Compressed
from ..errors import InputError, quote
from ..hooks import hookimpl
from .coco_schema import (
    Category,
    Detection,
    Image,
    ImageList,
    Object,
    PredictionsFile,
    Row,
    RunLengths,
    predictions_schema,
    truth_schema,
)
from .documents import convert, decode, decode_alike, decode_deferred, decode_table, float_table
from .request import ReadRequest
from .ultralytics_results import image_keys, refuse_rotated

_KNOWN = frozenset(Image.__struct_fields__)
_NO_BOX = 0.0, 0.0, 0.0, 0.0
_PLACEHOLDERS: tuple[object, ...] = [], Raw(b"[]"), Raw(b"null")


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
    schema = truth_schema if is_truth else predictions_schema
    document = decode(source, schema) if is_file else convert(source, schema(Any), origin)
    if isinstance(document, list):
        if is_truth:
            raise InputError(
                f"{origin} is a list, as predictions are. The truth comes first, and is an object "
                "in COCO's format, with `images`, `annotations` and `categories`."
            )
        refuse_rotated(document, origin)
        document = PredictionsFile(document)

    rows = document.annotations or []
    return Annotations(
        origin=origin,
        format="coco",
        image_ids=image_keys(rows, None if document.images else request.truth),
        class_ids=[row.category_id for row in rows],
        box_format=request.box_format or "xywh",
        images=_images(document.images, origin) if is_truth or document.images else None,
        classes=list(map(_class_info, document.categories)) if document.categories else None,
        **_box_columns(rows, origin),
        **_shape_columns(rows, origin),
        **_object_columns(rows, origin) if is_truth else _detection_columns(rows),
    )


def _box_columns(rows: Sequence[Row[Any]], origin: str) -> dict[str, Any]:
    boxes = [row.bbox or _NO_BOX for row in rows]
    if (array := float_table(boxes, 4)) is None:
        at = next(at for at, box in enumerate(boxes) if len(box) != 4)
        rotated = " Rotated boxes cannot be scored." if len(boxes[at]) in (5, 8) else ""
        raise InputError(
            f"{origin}, entry {at} (image {quote(rows[at].image_id)}): `bbox` is "
            f"{quote(list(boxes[at]))}, and must be four numbers.{rotated}"
        )
    boxless = None if array[:, 2].all() else np.array([box is _NO_BOX for box in boxes])
    return {"boxes": array, "boxless": boxless}


def _object_columns(rows: Sequence[Object[Any]], origin: str) -> dict[str, Any]:
    for at, row in enumerate(rows):
        # CVAT writes a rotated box as it was before it was turned, with the angle beside it.
        angle = row.attributes.get("rotation") if isinstance(row.attributes, dict) else None
        if isinstance(angle, int | float) and angle % 180:
            raise InputError(
                f"{origin}, entry {at} (image {quote(row.image_id)}): the object is turned by "
                f"{angle:g} degrees. Rotated boxes cannot be scored."
            )
    return {
        "areas": np.array([row.area for row in rows], np.float64),
        "keypoint_counts": np.array([row.num_keypoints for row in rows], np.float64),
        "crowd": np.array([bool(row.iscrowd) for row in rows], bool),
        "difficult": np.array([bool(row.difficult) for row in rows], bool),
    }


def _detection_columns(rows: Sequence[Detection[Any]]) -> dict[str, Any]:
    return {"scores": np.fromiter(map(attrgetter("score"), rows), np.float64, len(rows))}


def _shape_columns(rows: Sequence[Row[Any]], origin: str) -> dict[str, Any]:
    if not [row for row in rows if row.segmentation is not None or row.keypoints is not None]:
        return {}
    masks, poses = [row.segmentation for row in rows], [row.keypoints for row in rows]
    return {
        "masks": None if _are_absent(masks) else partial(_masks, masks, origin),
        "keypoints": None if _are_absent(poses) else partial(_keypoints, poses, origin),
    }


def _masks(parts: list[Any], origin: str) -> Iterable[Any]:
    """One column if all are compressed; else the rows, whatever they hold."""
    if (masks := decode_alike(parts, RunLengths)) is None:
        return decode_deferred(parts, origin)
    sides = chain.from_iterable(mask.size for mask in masks)
    size = np.fromiter(sides, np.int64, 2 * len(masks)).reshape(-1, 2)
    return Compressed([mask.counts.encode() for mask in masks], size)


def _keypoints(parts: list[Any], origin: str) -> Iterable[Any]:
    """One array; or, where the rows are uneven, the rows, so that the odd one can be named."""
    if (table := decode_table(parts)) is None or table.shape[1] % 3:
        return decode_deferred(parts, origin)
    return table.reshape(len(table), -1, 3)


def _are_absent(shapes: list[Any]) -> bool:
    return all(map(is_, shapes, repeat(None))) or all(map(_is_placeholder, shapes))


def _is_placeholder(shape: Any) -> bool:
    """Many exporters write `[]` or `null` for the kinds of shape that they do not have."""
    return shape is None or (isinstance(shape, list | Raw) and shape in _PLACEHOLDERS)


def _images(entries: list[dict[str, Any]], origin: str) -> list[ImageInfo]:
    return list(map(_image_info, convert({"images": entries}, ImageList, origin).images, entries))


def _image_info(image: Image, entry: dict[str, Any]) -> ImageInfo:
    absent, partial = image.neg_category_ids, image.not_exhaustive_category_ids
    return ImageInfo(
        as_id(image.id),
        base_name(str(image.coco_url or "")) if image.file_name is None else str(image.file_name),
        pixels(image.width),
        pixels(image.height),
        None if absent is None else tuple(map(as_id, absent)),
        tuple(map(as_id, partial)) if partial else (),
        {}
        if entry.keys() <= _KNOWN
        else sliceable({k: v for k, v in entry.items() if k not in _KNOWN}),
    )


def _class_info(category: Category) -> ClassInfo:
    name = "" if category.name is None else str(category.name)
    return ClassInfo(as_id(category.id), name, str(category.frequency or ""))
