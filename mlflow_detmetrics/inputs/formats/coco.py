"""Reads COCO data sets and results: from JSON files, loaded objects, or a pycocotools `COCO`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import iadd
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import astuple

from ...arrays import Array
from ...arrays.packing import packed, packed_rows
from ...data import Annotations, ClassInfo, ImageInfo, as_id
from ...data.catalog import pixels, sliceable
from ...data.file_names import base_name
from ...errors import InputError
from ...hooks import built_in
from ..files.documents import convert, decode
from ..request import ReadRequest
from .coco_dialects import image_keys, with_dialects
from .coco_rotated import has_five_numbers, with_angles_in_bbox
from .coco_schema import (
    UNSET,
    Angled,
    AngledFile,
    Box,
    Category,
    Detection,
    Image,
    ImageList,
    Object,
    PredictionsFile,
    predictions_schema,
    truth_schema,
)
from .coco_shapes import deferred_keypoints, deferred_masks
from .records import Packer, floats, integers, to_columns, uniform_columns
from .unrecognised import refuse_other_json

_KNOWN = frozenset(Image.__struct_fields__)


def _boxes(boxes: Sequence[Any]) -> Array:
    try:
        return floats(reduce(iadd, map(astuple, boxes), [])).reshape(-1, 5)
    except TypeError:  # A row has none.
        return _boxes([box or Box() for box in boxes])


_PACKERS: dict[str, Packer] = {
    "image_id": integers,
    "category_id": integers,
    "bbox": _boxes,
    "score": floats,
    "area": floats,
    "num_keypoints": floats,
    "iscrowd": partial(np.array, dtype=bool),
    "difficult": partial(np.array, dtype=bool),
}


def _keys(values: Sequence[Any]) -> Array | Sequence[Any]:
    column = integers(values)
    if column is values and not set(map(type, values)) <= {str, int, float}:
        raise TypeError
    return column


# These raise for whatever `Detection` would have to convert or refuse.
_STRICT_PACKERS: dict[str, Packer] = {
    "image_id": _keys,
    "category_id": _keys,
    "category_name": lambda names: list(map(str.__str__, names)),
    "bbox": partial(packed_rows, width=4),
    "score": packed,
}


@built_in
def detmetrics_read(source: Any, request: ReadRequest) -> Annotations | None:
    source = getattr(source, "dataset", source)
    is_file = isinstance(source, Path) and not source.is_dir()
    is_loaded = isinstance(source, Mapping | list | tuple)
    recognised = source.suffix.lower() == ".json" if is_file else is_loaded
    if not (is_file or is_loaded) or not request.is_for("coco", recognised=recognised):
        return None

    is_truth = request.truth is None
    origin = source.name if is_file else f"the {request.role}"
    rows = None if is_truth else _plain_results(source)
    document, rows = (PredictionsFile(None), rows) if rows else _by_schema(source, origin, request)
    annotations = Annotations(
        origin=origin,
        format="coco",
        image_ids=image_keys(rows, None if document.images else request.truth),
        class_ids=rows["category_id"],
        boxes=rows["bbox"],
        box_format=request.upright_format,
        scores=rows.get("score"),
        areas=rows.get("area"),
        crowd=rows.get("iscrowd"),
        difficult=rows.get("difficult"),
        masks=deferred_masks(rows["segmentation"], origin),
        keypoints=deferred_keypoints(rows["keypoints"], origin),
        keypoint_counts=rows.get("num_keypoints"),
        images=_images(document.images or [], origin) if is_truth or document.images else None,
        classes=list(map(_class_info, document.categories)) if document.categories else None,
    )
    if has_five_numbers(annotations):
        annotations = with_angles_in_bbox(annotations, rows["bbox_mode"], request.box_format)
        _read(source, lambda _: AngledFile | list[Angled], origin)
    else:
        annotations = _with_whole_boxes(annotations)
    return with_dialects(annotations, rows, request)


def _plain_results(source: Any) -> dict[str, Any] | None:
    """The columns of a list of results as a trainer holds them, in half the time of the schema."""
    first = source[0] if isinstance(source, list) and source else None
    if not (isinstance(first, dict) and {"image_id", "category_id", "score"} <= first.keys()):
        return None
    if (columns := uniform_columns(source, _STRICT_PACKERS)) is None:
        return None
    columns.setdefault("bbox", np.broadcast_to(UNSET, (len(source), 4)))
    return {name: columns.get(name, []) for name in Detection.__struct_fields__}


def _by_schema(source: Any, origin: str, request: ReadRequest) -> tuple[Any, dict[str, Any]]:
    """The document, and the columns of its rows."""
    is_truth = request.truth is None
    try:
        document = _read(source, truth_schema if is_truth else predictions_schema, origin)
    except InputError:
        refuse_other_json(source, origin, request)
        raise
    if isinstance(document, list):
        if is_truth:
            refuse_other_json(source, origin, request)
            raise InputError(
                f"{origin} is a list, as predictions are. The truth comes first, and is an object "
                "in COCO's format, with `images`, `annotations` and `categories`."
            )
        document = PredictionsFile(document)
    kind = Object if is_truth else Detection
    return document, to_columns(document.annotations or [], kind, _PACKERS)


def _read(source: Any, schema: Callable[[Any], Any], origin: str) -> Any:
    is_file = isinstance(source, Path)
    return decode(source, schema) if is_file else convert(source, schema(Any), origin)


def _with_whole_boxes(annotations: Annotations) -> Annotations:
    """From the five columns of `Box` to four. A row has four numbers, or none."""
    boxes = annotations.boxes[:, :4]
    boxless = boxes[:, 3] == UNSET
    if not boxless.any():
        return replace(annotations, boxes=boxes)
    if (too_short := boxless & (boxes[:, 0] != UNSET)).any():
        row = int(too_short.argmax())
        given = boxes[row, boxes[row] != UNSET].tolist()
        raise annotations.refuse(row, f"`bbox` is {given}, and must be four numbers.")
    return replace(annotations, boxes=np.where(boxless[:, None], 0, boxes), boxless=boxless)


def _images(entries: list[dict[str, Any]], origin: str) -> list[ImageInfo]:
    return list(map(_image_info, convert({"images": entries}, ImageList, origin).images, entries))


def _image_info(image: Image, entry: dict[str, Any]) -> ImageInfo:
    absent, in_part = image.neg_category_ids, image.not_exhaustive_category_ids
    return ImageInfo(
        as_id(image.id),
        base_name(str(image.coco_url or "")) if image.file_name is None else str(image.file_name),
        pixels(image.width),
        pixels(image.height),
        None if absent is None else tuple(map(as_id, absent)),
        tuple(map(as_id, in_part)) if in_part else (),
        {}
        if entry.keys() <= _KNOWN
        else sliceable({k: v for k, v in entry.items() if k not in _KNOWN}),
    )


def _class_info(category: Category) -> ClassInfo:
    name = "" if category.name is None else str(category.name)
    return ClassInfo(as_id(category.id), name, str(category.frequency or ""))
