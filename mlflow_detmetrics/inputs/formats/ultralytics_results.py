"""Reads predictions from the `Results` that an Ultralytics model returns."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ...arrays.tensors import stack_rows
from ...data import Annotations, ImageInfo, as_id
from ...data.catalog import listed_classes
from ...data.file_names import stem
from ...errors import InputError, quote
from ...hooks import built_in
from ...shapes import BOXES, POSES, ROTATED
from ..batches.per_image import from_results, is_results
from ..joining.class_names import names_by_id
from ..request import ReadRequest


@built_in
def detmetrics_read(source: Any, request: ReadRequest) -> Annotations | None:
    source = [source] if is_results(source) else source
    if not isinstance(source, list | tuple | Iterator):
        return None
    # With stream=True, each photo is let go before the next is read. Each call gives a list.
    stream = (each for item in source for each in (item if isinstance(item, list) else [item]))
    if not is_results(first := next(stream, None)):
        return None
    if request.truth is None:
        raise InputError("The truth is a model's Results. The truth comes first.")
    images = [_read_image(each, at) for at, each in enumerate(chain([first], stream))]
    kind = ROTATED if ROTATED.key in images[0] else BOXES
    boxes, counts = kind.stack([image.get(kind.key, ()) for image in images], "The Results")
    labels, scores = (stack_rows([i[key] for i in images], key)[0] for key in ("labels", "scores"))
    poses, _ = POSES.stack([image.get("keypoints", ()) for image in images], "The Results")
    if len(boxes) != len(scores):
        raise InputError(
            "The Results have both upright and rotated boxes. Give those of one model."
        )
    names, image = [each["file_name"] for each in images], np.arange(len(images)).repeat(counts)
    annotations = Annotations(
        origin="the Results",
        image_ids=image,
        images=[ImageInfo(*pair) for pair in enumerate(names)],
        class_ids=labels,
        classes=listed_classes(names_by_id(images[0]["class_names"])),
        boxes=boxes if kind == BOXES else np.zeros((len(boxes), 4)),
        obb=None if kind == BOXES else boxes,
        boxless=np.full(len(boxes), kind != BOXES),
        box_format="xyxy",
        scores=scores,
        masks=[mask for each in images for mask in each["masks"]] or None,
        keypoints=poses if len(poses) else None,
    )
    if any(each.name for each in request.truth.images):
        return annotations
    return replace(annotations, images=None, image_ids=[as_id(stem(names[at])) for at in image])


def _read_image(results: Any, at: int) -> dict[str, Any]:
    image = from_results(results) if is_results(results) else {}
    if "file_name" not in image:
        raise InputError(
            f"The Results, entry {at}: {quote(getattr(results, 'path', results))} names no photo. "
            "Predict on files, or set each `path` to the name of its photo."
        )
    return image | {"masks": list(image.get("masks", ()))}
