"""One batch of a validation loop, copied from per-image dicts into columns."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, examples, quote
from .arrays import Array
from .bitmaps import encode_bitmaps
from .boxes import to_xywh
from .catalog import sliceable
from .ids import Id, as_id
from .tensors import stack_rows, to_numpy, to_python

PerImage = Sequence[Mapping[str, Any]]


class Rows(NamedTuple):
    """The detections or objects of several images: columns by key, and the rows per image."""

    columns: dict[str, Array]
    counts: list[int]


class Batch(NamedTuple):
    """Some images. An id is None where none was given; boxes are x, y, width, height.

    `box_format` is the one that they were given in.
    """

    image_ids: list[Id | None]
    file_names: list[str]
    fields: list[dict[str, Any]]
    box_format: str
    detections: Rows
    objects: Rows | None


def read_batch(
    predictions: PerImage,
    targets: PerImage | None,
    box_format: str,
    iou_types: Collection[str] = ("bbox",),
    *,
    keep_objects: bool = True,
) -> Batch | None:
    """Copy what scoring these `iou_types` needs. None for a batch without images.

    Without `keep_objects`, the targets only tell which images these are.
    """
    _check_lists(predictions, targets)
    if not len(predictions):
        return None
    detections = _read_rows(predictions, "predictions", ["scores"], box_format, iou_types)
    objects = None
    if targets is not None and keep_objects:
        objects = _read_rows(targets, "targets", [], box_format, iou_types)
        for key, default in (("area", np.nan), ("iscrowd", 0), ("difficult", 0)):
            objects.columns[key] = _optional_column(targets, key, default, objects.counts)
    pairs = list(zip(predictions, predictions if targets is None else targets, strict=True))
    file_names = [
        str(truth.get("file_name") or found.get("file_name") or "") for found, truth in pairs
    ]
    ids, fields = [_image_id(*pair) for pair in pairs], [_fields(truth) for _, truth in pairs]
    return Batch(ids, file_names, fields, box_format, detections, objects)


def _check_lists(predictions: Any, targets: Any) -> None:
    given = {"predictions": predictions} | ({} if targets is None else {"targets": targets})
    for role, images in given.items():
        if not isinstance(images, Sequence) or not all(isinstance(i, Mapping) for i in images):
            raise InputError(f"{role} must be a list with one dict per image, not {quote(images)}.")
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
    has_boxes = "bbox" in iou_types or all("boxes" in image for image in images)
    boxes, counts = _column(images, role, "boxes", (4,)) if has_boxes else (None, None)
    labels, counts = _column(images, role, "labels", (), counts)
    columns = {key: _column(images, role, key, (), counts)[0] for key in keys}
    columns["labels"], columns["boxless"] = labels, np.full(len(labels), not has_boxes)
    columns["boxes"] = np.zeros((len(labels), 4)) if boxes is None else to_xywh(boxes, box_format).T
    if "segm" in iou_types:
        masks = list(map(encode_bitmaps, _values(images, role, "masks")))
        _check_counts(role, "masks", list(map(len, masks)), counts)
        columns["masks"] = np.array([mask for image in masks for mask in image], object)
    if "keypoints" in iou_types:
        poses = [_pose_rows(to_numpy(value), role) for value in _values(images, role, "keypoints")]
        _check_counts(role, "keypoints", list(map(len, poses)), counts)
        columns["keypoints"] = np.fromiter(chain.from_iterable(poses), object, len(labels))
    return Rows(columns, counts)


def _pose_rows(points: Array, role: str) -> Array:
    """`(N, K, 2)`, `(N, K, 3)` or `(N, 3K)` -> a copy as `(N, 3K)`."""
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


def _image_id(prediction: Mapping[str, Any], target: Mapping[str, Any]) -> Id | None:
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
    return ids.pop() if ids else None


def _fields(target: Mapping[str, Any]) -> dict[str, Any]:
    given = target.get("fields")
    if not isinstance(given, Mapping):
        return {}
    return sliceable({k: v.tolist() if hasattr(v, "tolist") else v for k, v in given.items()})
