"""Reads predictions from the `Results` that an Ultralytics model returns."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ..data.annotations import Annotations
from ..data.batch import pose_rows
from ..data.catalog import ImageInfo, listed_classes
from ..data.class_names import names_by_id
from ..data.file_names import stem
from ..data.ids import as_id
from ..data.per_image import from_results, is_results
from ..data.tensors import stack_rows
from ..errors import InputError, quote
from ..hooks import hookimpl
from .request import ReadRequest


@hookimpl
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
    boxes, counts = stack_rows([image["boxes"] for image in images], (4,))
    labels, scores = (
        stack_rows([each[key] for each in images], ())[0] for key in ("labels", "scores")
    )
    poses = [
        pose_rows(each["keypoints"], "Results") for each in images if len(each.get("keypoints", ()))
    ]
    names, image = [each["file_name"] for each in images], np.arange(len(images)).repeat(counts)
    annotations = Annotations(
        origin="the Results",
        image_ids=image,
        images=[ImageInfo(*pair) for pair in enumerate(names)],
        class_ids=labels,
        classes=listed_classes(names_by_id(images[0]["class_names"])),
        boxes=boxes,
        box_format="xyxy",
        scores=scores,
        masks=[mask for each in images for mask in each["masks"]] or None,
        keypoints=np.concatenate(poses).reshape(len(boxes), -1, 3) if poses else None,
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
