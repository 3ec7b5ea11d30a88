"""What other tools add to COCO's rows, where it changes their meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...data import UNKNOWN, Annotations, Truth, as_id
from ...data.boxes import to_xywh
from ...data.catalog import listed_classes, names_of
from ...data.ids import IdColumn
from ...errors import InputError, counted, quote
from ..request import ReadRequest
from .coco_rotated import with_rotated_boxes

# detectron2's BoxMode, by its number and its name.
_BOX_MODES = {"0": "xyxy", "XYXY_ABS": "xyxy", "1": "xywh", "XYWH_ABS": "xywh"}


def with_dialects(
    annotations: Annotations, rows: Mapping[str, Any], request: ReadRequest
) -> Annotations:
    """`rows` holds the columns. One that no row has is empty."""
    if annotations.obb is None:
        annotations = _in_stated_formats(annotations, rows["bbox_mode"])
        annotations = with_rotated_boxes(annotations, rows, request.box_format)
    if request.truth is not None:
        return _with_row_names(annotations, rows["category_name"])
    _check_cvat(annotations, rows["attributes"], request)
    flags = [flag in (1, "1", "true") for flag in rows["ignore"]]
    return replace(annotations, ignore=np.array(flags)) if flags else annotations


def _in_stated_formats(annotations: Annotations, modes: Sequence[Any]) -> Annotations:
    if not modes:
        return annotations
    formats = [
        annotations.box_format
        if mode is None
        else _BOX_MODES.get(str(as_id(getattr(mode, "name", mode))))
        for mode in modes
    ]
    if None in formats:
        row = formats.index(None)
        problem = f"`bbox_mode` is {quote(modes[row])}. Give 0 for two corners, or 1 for a size."
        raise annotations.refuse(row, problem)
    if len(distinct := set(map(str, formats))) == 1:
        return replace(annotations, box_format=distinct.pop())
    boxes = np.empty_like(annotations.boxes)
    for name in distinct:
        chosen = np.array(formats) == name
        boxes[chosen] = to_xywh(annotations.boxes[chosen], name).T
    return replace(annotations, boxes=boxes, box_format="xywh")


def _with_row_names(annotations: Annotations, names: Sequence[Any]) -> Annotations:
    """SAHI, among others, writes the model's own id and its name for the class in each row."""
    column = annotations.class_ids
    if not names and isinstance(column, np.ndarray):
        return annotations
    ids = column.tolist() if isinstance(column, np.ndarray) else column
    pairs = list(zip(ids, names or [None] * len(ids), strict=True))
    if (None, None) in (distinct := set(pairs)):
        raise annotations.refuse(pairs.index((None, None)), "`category_id` is missing.")
    named = {(as_id(key), str(name)) for key, name in distinct if name not in (None, "")}
    if not named:
        return annotations
    listed = names_of(annotations.classes)
    by_id = {as_id(key): listed.get(as_id(key), "") for key, _ in distinct} | dict(named)
    if len(dict(named)) == len(named) and all(key is not None for key, _ in distinct):
        return replace(annotations, classes=listed_classes(listed | by_id))
    # The ids do not tell the classes apart, so the names take their place.
    if unnamed := [pair for pair in distinct if pair[1] in (None, "")]:
        raise annotations.refuse(pairs.index(unnamed[0]), "`category_name` is missing.")
    classes = listed_classes({as_id(name): name for _, name in named})
    return replace(annotations, class_ids=list(map(str, names)), classes=classes)


def _check_cvat(annotations: Annotations, attributes: Sequence[Any], request: ReadRequest) -> None:
    """CVAT writes every mask as a crowd."""
    marked = [(row, each) for row, each in enumerate(attributes) if isinstance(each, dict)]
    assert annotations.crowd is not None
    crowds = [row for row, each in marked if "occluded" in each and annotations.crowd[row]]
    if crowds and request.crowds is None:
        raise annotations.refuse(
            crowds[0],
            f"`iscrowd` is set here, and on {counted(len(crowds), 'object')} in all. CVAT sets it "
            "on every mask, and a crowd need not be found. Read the truth with crowds=False "
            "(--no-crowds) if they are single objects, or with crowds=True (--crowds).",
        )


def image_keys(rows: Mapping[str, Any], truth: Truth | None) -> IdColumn:
    """The column `file_name` if the truth has names too, or else `image_id`.

    The name is the better key: Ultralytics' id is the file's stem, which is 7 for `007.jpg`.
    """
    ids, names = rows["image_id"], rows.get("file_name", ())
    has_names = bool(names) and isinstance(names[0], str) and bool(names[0])
    if truth is not None and has_names and any(image.name for image in truth.images):
        return [str(name or key) for name, key in zip(names, ids, strict=True)]
    if truth is not None and truth.format == "yolo":
        _refuse_equal_numbers(truth)
    return ids


def _refuse_equal_numbers(truth: Truth) -> None:
    for key in truth.images.ids:
        if isinstance(key, str) and key.isdecimal() and truth.images.index.get(int(key)) != UNKNOWN:
            raise InputError(
                f"{truth.origin} has the images {quote(key)} and '{int(key)}', which Ultralytics "
                "gives one id. Rename one of them, or give each prediction its `file_name`."
            )
