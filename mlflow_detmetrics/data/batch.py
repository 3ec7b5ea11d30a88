"""One batch of a validation loop, copied from per-image dicts into columns."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, examples, quote
from .arrays import Array
from .boxes import to_xywh
from .ids import Id, as_id
from .tensors import stack_rows, to_numpy, to_python

PerImage = Sequence[Mapping[str, Any]]


class Rows(NamedTuple):
    """The detections or objects of several images: columns by key, and the rows per image."""

    columns: dict[str, Array]
    counts: list[int]


class Batch(NamedTuple):
    """Some images. An id is None where none was given; boxes are x, y, width, height."""

    image_ids: list[Id | None]
    file_names: list[str]
    detections: Rows
    objects: Rows | None


def read_batch(predictions: PerImage, targets: PerImage | None, box_format: str) -> Batch | None:
    """Copy what scoring needs. None for a batch without images."""
    _check_lists(predictions, targets)
    if not len(predictions):
        return None
    detections = _read_rows(predictions, "predictions", ["labels", "scores"], box_format)
    objects = None
    if targets is not None:
        objects = _read_rows(targets, "targets", ["labels"], box_format)
        for key, default in (("area", np.nan), ("iscrowd", 0)):
            objects.columns[key] = _optional_column(targets, key, default, objects.counts)
    pairs = list(zip(predictions, predictions if targets is None else targets, strict=True))
    file_names = [
        str(truth.get("file_name") or found.get("file_name") or "") for found, truth in pairs
    ]
    return Batch([_image_id(*pair) for pair in pairs], file_names, detections, objects)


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


def _read_rows(images: PerImage, role: str, keys: list[str], box_format: str) -> Rows:
    boxes, counts = _column(images, role, "boxes", (4,))
    columns = {key: _column(images, role, key, (), counts)[0] for key in keys}
    return Rows({"boxes": to_xywh(boxes, box_format).T, **columns}, counts)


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
    if lacking := [at for at, image in enumerate(images) if key not in image]:
        found = examples(images[lacking[0]], 10) or "nothing"
        raise InputError(f"{role}[{lacking[0]}] has no {key!r}. It has {found}.")
    try:
        column, counts = stack_rows([image[key] for image in images], row_shape)
    except ValueError as error:
        rotated = key == "boxes" and str(error).endswith(", 5), not (N, 4)")
        cure = " Rotated boxes cannot be scored." if rotated else ""
        raise InputError(f"{key!r} of the {role} {error}.{cure}") from None
    if rows is not None and counts != rows:
        at = int(np.argmax(np.not_equal(counts, rows)))
        raise InputError(f"{role}[{at}] has {rows[at]} boxes, but {counts[at]} {key}.")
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
