"""One batch of a validation loop, copied from per-image dicts into columns."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from ..errors import InputError, examples, quote
from .arrays import Array
from .bitmaps import encode_bitmaps
from .catalog import sliceable
from .class_names import names_by_id
from .file_names import stem
from .ids import Id, as_id
from .per_image import PerImage, as_dicts, stated_format
from .rows import Batch, Rows, concatenate_rows, merged_names
from .tensors import stack_rows, to_numpy, to_python

_OPTIONAL_COLUMNS = {"area": np.nan, "iscrowd": 0, "difficult": 0}


def read_batch(
    predictions: Any,
    targets: Any,
    box_format: str,
    iou_types: Collection[str] = ("bbox",),
    *,
    has_truth: bool = False,
) -> Batch | None:
    """Copy what scoring these `iou_types` needs. None for a batch without images.

    Where the truth comes from elsewhere, the targets only tell which images these are.
    """
    predictions = as_dicts(predictions, "predictions")
    targets = None if targets is None else as_dicts(targets, "targets")
    _check_pairs(predictions, targets)
    if not len(predictions):
        return None
    detections = _read_rows(predictions, "predictions", ["scores"], box_format, iou_types)
    objects = None
    if targets is not None and has_truth:
        with suppress(InputError):  # They need no objects, but any that they have show a repeat.
            objects = _read_rows(targets, "targets", [], box_format, ())
    elif targets is not None:
        objects = _read_rows(targets, "targets", [], box_format, iou_types)
        for key, default in _OPTIONAL_COLUMNS.items():
            objects.columns[key] = _optional_column(targets, key, default, objects.counts)
    pairs = list(zip(predictions, predictions if targets is None else targets, strict=True))
    file_names = [_file_name(*pair) for pair in pairs]
    ids = [_image_id(*pair, name) for pair, name in zip(pairs, file_names, strict=True)]
    listed = predictions[0].get("class_names")
    model_names = names_by_id(listed) if isinstance(listed, Mapping) else {}
    fields = [_fields(truth) for _, truth in pairs]
    return Batch(ids, file_names, fields, detections, objects, model_names)


def _check_pairs(predictions: PerImage, targets: PerImage | None) -> None:
    if targets is None:
        return
    if len(predictions) != len(targets):
        raise InputError(
            f"There are predictions for {len(predictions)} images and targets for {len(targets)}. "
            "Give one dict for each image in both, with empty arrays where there is nothing."
        )
    if targets and "scores" in targets[0] and "scores" not in predictions[0]:
        raise InputError(
            "The arguments are swapped: the targets have scores, and the predictions have none. "
            "Call update(predictions, targets)."
        )


def _read_rows(
    images: PerImage, role: str, keys: list[str], box_format: str, iou_types: Collection[str]
) -> Rows:
    formats = {stated_format(image, box_format) for image in images}
    if len(formats) > 1:
        return concatenate_rows(
            [_read_rows([image], role, keys, box_format, iou_types) for image in images]
        )
    has_boxes = "bbox" in iou_types or all("boxes" in image for image in images)
    boxes, counts = _column(images, role, "boxes", (4,)) if has_boxes else (None, None)
    labels, counts = _column(images, role, "labels", (), counts)
    columns = {key: _column(images, role, key, (), counts)[0] for key in keys}
    columns["labels"], columns["boxless"] = labels, np.full(len(labels), not has_boxes)
    columns["boxes"] = np.zeros((len(labels), 4)) if boxes is None else boxes
    if "segm" in iou_types:
        masks = list(map(encode_bitmaps, _values(images, role, "masks")))
        _check_counts(role, "masks", list(map(len, masks)), counts)
        columns["masks"] = np.array([mask for image in masks for mask in image], object)
    if "keypoints" in iou_types:
        poses = [pose_rows(value, role) for value in _values(images, role, "keypoints")]
        _check_counts(role, "keypoints", list(map(len, poses)), counts)
        columns["keypoints"] = np.fromiter(chain.from_iterable(poses), object, len(labels))
    return Rows(columns, counts, formats.pop(), _row_names(images, labels, counts))


def _row_names(images: PerImage, labels: Array, counts: list[int]) -> dict[Id, str]:
    """The name of each label, from the images that have a name for each row."""
    if all("category_name" not in image for image in images):
        return {}
    pairs: dict[tuple[Any, Any], None] = {}
    for image, own in zip(images, np.split(labels, np.cumsum(counts)), strict=False):
        if len(names := np.ravel(image.get("category_name", ())).tolist()) == len(own):
            pairs |= dict.fromkeys(zip(own.tolist(), names, strict=True))
    return merged_names({as_id(label): str(name)} for label, name in pairs if name)


def pose_rows(value: Any, role: str) -> Array:
    """`(N, K, 2)`, `(N, K, 3)` or `(N, 3K)` -> a copy as `(N, 3K)`."""
    points = to_numpy(value)
    if points.ndim == 3 and points.shape[2] == 2:
        points = np.dstack([points, np.ones(points.shape[:2])])
    if points.size and not (points.ndim == 2 or points.shape[2:] == (3,)):
        raise InputError(f"'keypoints' of the {role} has the shape {points.shape}, not (N, K, 3).")
    return points.reshape(len(points), -1).astype(np.float64) if points.size else np.empty((0, 0))


def _values(images: PerImage, role: str, key: str) -> list[Any]:
    if lacking := [at for at, image in enumerate(images) if key not in image]:
        found = examples(images[lacking[0]], 10) or "nothing"
        raise InputError(f"{role}[{lacking[0]}] has no {key!r}. It has {found}.")
    return [image[key] for image in images]


def _check_counts(role: str, key: str, counts: list[int], expected: list[int] | None) -> None:
    if expected is not None and counts != expected:
        at = int(np.argmax(np.not_equal(counts, expected)))
        raise InputError(f"{role}[{at}] has {expected[at]} boxes, but {counts[at]} {key}.")


def _optional_column(images: PerImage, key: str, default: float, counts: list[int]) -> Array:
    if all(image.get(key) is None for image in images):
        return np.full(sum(counts), default)
    filled = [
        {key: np.full(count, default)} if image.get(key) is None else image
        for image, count in zip(images, counts, strict=True)
    ]
    return _column(filled, "targets", key, (), counts)[0]


def _column(
    images: PerImage, role: str, key: str, row_shape: tuple[int, ...], rows: list[int] | None = None
) -> tuple[Array, list[int]]:
    """The values of `key` on all images and their counts, which must equal `rows` if given."""
    values = _values(images, role, key)
    try:
        column, counts = stack_rows(values, row_shape)
    except ValueError as error:
        rotated = key == "boxes" and str(error).endswith(", 5), not (N, 4)")
        cure = " Rotated boxes cannot be scored." if rotated else ""
        raise InputError(f"{key!r} of the {role} {error}.{cure}") from None
    _check_counts(role, key, counts, rows)
    return column, counts


def _image_id(
    prediction: Mapping[str, Any], target: Mapping[str, Any], file_name: str
) -> Id | None:
    given = [side["image_id"] for side in (prediction, target) if side.get("image_id") is not None]
    try:
        ids = {as_id(to_python(value)) for value in given}
    except ValueError:
        raise InputError(f"image_id is {quote(to_numpy(given[0]))}. Give one id.") from None
    if len(ids) > 1:
        raise InputError(
            f"A prediction and its target have different image ids: {examples(ids)}. "
            "Give both lists in the same order."
        )
    return ids.pop() if ids else file_name or None


def _file_name(prediction: Mapping[str, Any], target: Mapping[str, Any]) -> str:
    ours, theirs = str(target.get("file_name") or ""), str(prediction.get("file_name") or "")
    if ours and theirs and ours != theirs and stem(ours) != stem(theirs):
        raise InputError(
            f"A prediction and its target have different file names: {examples([theirs, ours])}. "
            "Give both lists in the same order."
        )
    return ours or theirs


def _fields(target: Mapping[str, Any]) -> dict[str, Any]:
    given = target.get("fields")
    if not isinstance(given, Mapping):
        return {}
    return sliceable({k: v.tolist() if hasattr(v, "tolist") else v for k, v in given.items()})
