"""One batch of a validation loop, copied from per-image dicts into columns."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...arrays import Array
from ...arrays.tensors import stack_rows, to_numpy, to_python
from ...data import Id, as_id
from ...data.catalog import sliceable
from ...data.file_names import stem
from ...errors import InputError, examples, quote
from ...shapes import BOXES, SHAPE_KINDS, ShapeKind
from ..joining.class_names import names_by_id
from .per_image import PerImage, as_dicts, stated_format
from .rotated import upright_format
from .rows import Batch, Rows, concatenate_rows, merged_names

_Reader = Callable[[Sequence[Any], str], tuple[Array, list[int]]]
_OPTIONAL_COLUMNS = {"area": np.nan, "iscrowd": 0, "difficult": 0}


def read_batch(
    predictions: Any, targets: Any, shape: ShapeKind, box_format: str, *, has_truth: bool
) -> Batch | None:
    """Copy what scoring this kind of `shape` needs. None for a batch without images.

    Where the truth comes from elsewhere, the targets only tell which images these are.
    """
    if targets is None and not has_truth:
        raise InputError("Scoring needs the targets too, unless truth= is given.")
    predictions = as_dicts(predictions, "predictions", box_format)
    targets = None if targets is None else as_dicts(targets, "targets", box_format)
    box_format = upright_format(box_format)
    _check_pairs(predictions, targets)
    if not len(predictions):
        return None
    detections = _read_rows(predictions, "predictions", box_format, [shape], "scores")
    objects = None
    if targets is not None and has_truth:
        with suppress(InputError):  # They need no objects, but any that they have show a repeat.
            objects = _read_rows(targets, "targets", box_format, [])
    elif targets is not None:
        objects = _read_rows(targets, "targets", box_format, [shape])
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
    images: PerImage, role: str, box_format: str, shapes: list[ShapeKind], *numbers: str
) -> Rows:
    formats = {stated_format(image, box_format) for image in images}
    if len(formats) > 1:
        parts = [_read_rows([image], role, box_format, shapes, *numbers) for image in images]
        return concatenate_rows(parts)
    has_boxes = all(BOXES.key in image for image in images)
    readers: dict[str, _Reader] = {kind.key: kind.stack for kind in [BOXES] * has_boxes + shapes}
    readers |= dict.fromkeys(("labels", *numbers), stack_rows)
    columns, counts = dict[str, Array](), None
    for key, read in readers.items():
        columns[key], counts = _column(images, role, key, read, counts)
    labels = columns["labels"]
    columns["boxless"] = np.full(len(labels), not has_boxes)
    if not has_boxes:
        columns["boxes"] = np.zeros((len(labels), 4))
    assert counts is not None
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


def _column(
    images: PerImage, role: str, key: str, read: _Reader, expected: list[int] | None
) -> tuple[Array, list[int]]:
    """The values of `key` on all images, and their counts."""
    if lacking := [at for at, image in enumerate(images) if key not in image]:
        found = examples(images[lacking[0]], 10) or "nothing"
        kinds = (kind for kind in SHAPE_KINDS.values() if kind.key in images[lacking[0]])
        cures = [f" {k.plural.capitalize()} need iou_type={k.name!r}." for k in kinds if k != BOXES]
        cure = "".join(cures[-1:]) if key == BOXES.key else ""
        raise InputError(f"{role}[{lacking[0]}] has no {key!r}. It has {found}.{cure}")
    column, counts = read([image[key] for image in images], f"{key!r} of the {role}")
    if expected is not None and counts != expected:
        at = int(np.argmax(np.not_equal(counts, expected)))
        raise InputError(f"{role}[{at}] has {expected[at]} boxes, but {counts[at]} {key}.")
    return column, counts


def _optional_column(images: PerImage, key: str, default: float, counts: list[int]) -> Array:
    if all(image.get(key) is None for image in images):
        return np.full(sum(counts), default)
    filled = [
        {key: np.full(count, default)} if image.get(key) is None else image
        for image, count in zip(images, counts, strict=True)
    ]
    return _column(filled, "targets", key, stack_rows, counts)[0]


def _image_id(
    prediction: Mapping[str, Any], target: Mapping[str, Any], file_name: str
) -> Id | None:
    given = [side["image_id"] for side in (prediction, target) if side.get("image_id") is not None]
    if not given:
        return file_name or None
    if type(given[0]) is int and given[0] is given[-1]:
        return given[0]
    try:
        ids = {as_id(to_python(value)) for value in given}
    except ValueError:
        raise InputError(f"image_id is {quote(to_numpy(given[0]))}. Give one id.") from None
    if len(ids) > 1:
        raise InputError(
            f"A prediction and its target have different image ids: {examples(ids)}. "
            "Give both lists in the same order."
        )
    return ids.pop()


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
    if given is None or not isinstance(given, Mapping):  # The first test is much the faster.
        return {}
    return sliceable({k: v.tolist() if hasattr(v, "tolist") else v for k, v in given.items()})
