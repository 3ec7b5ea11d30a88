"""The operating point image by image, and what is to be seen on the worst ones."""

from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np

from ..data.arrays import BoolArray
from ..data.catalog import ImageInfo
from ..data.instances import Instances
from ..engine.evaluation import Evaluation
from ..errors import InputError, check_argument, quote
from .operating_point import OperatingPoint

MOST_MARKS = 100  # Of a kind on one image. More could not be told apart.


class Mark(NamedTuple):
    """A box to draw: an object that was `found` or `missed`, or a `hit` or a `false alarm`."""

    kind: Literal["found", "missed", "hit", "false alarm"]
    box: tuple[float, float, float, float]
    label: int
    score: float | None


class ImageReview(NamedTuple):
    """One image's row of `per_image`, and its marks. `size` is its width and height, or a guess."""

    image: ImageInfo
    size: tuple[float, float]
    counts: dict[str, Any]
    marks: list[Mark]


def per_image(result: Evaluation, point: OperatingPoint) -> list[dict[str, Any]]:
    """A row for each image: `image_id`, `file_name`, `TP`, `FP`, `FN`. They sum to `point`'s."""
    check_argument("result", result, Evaluation, made_by="evaluate")
    check_argument("point", point, OperatingPoint, made_by="operating_point")
    truth, predictions, outcomes = result.truth, result.predictions, point.outcomes
    if point.classes is not truth.classes or len(outcomes.false_alarms) != len(predictions):
        raise InputError("point is of another result. Give operating_point(result).")
    chosen = predictions.image[outcomes.hits.detection], predictions.image[outcomes.false_alarms]
    images = *chosen, truth.image[outcomes.missed]
    counts = (np.bincount(each, minlength=len(truth.images)).tolist() for each in images)
    return [
        {"image_id": key, "file_name": image.name, "TP": hits, "FP": wrong, "FN": missed}
        for key, image, hits, wrong, missed in zip(
            truth.images.ids, truth.images, *counts, strict=True
        )
    ]


def worst_images(
    result: Evaluation, point: OperatingPoint, *, count: int = 12
) -> list[ImageReview]:
    """The images with the most false alarms and misses, the worst first."""
    if not (isinstance(count, Integral) and count >= 0):
        raise InputError(f"count is {quote(count)}. Give a whole number from 0.")
    rows = per_image(result, point)
    mistakes = np.array([row["FP"] + row["FN"] for row in rows])
    worst = [at for at in np.argsort(-mistakes, kind="stable")[:count].tolist() if mistakes[at]]
    truth, predictions, outcomes = result.truth, result.predictions, point.outcomes
    hits = np.zeros(len(predictions), bool)
    hits[outcomes.hits.detection] = True
    layers = [
        ("found", truth, result.scene.wanted[0] & ~outcomes.missed),
        ("hit", predictions, hits),
        ("missed", truth, outcomes.missed),
        ("false alarm", predictions, outcomes.false_alarms),
    ]
    reviews = []
    for at in worst:
        image, marks = truth.images.entries[at], [m for layer in layers for m in _marks(at, *layer)]
        reviews.append(ImageReview(image, _size(image, marks), rows[at], marks))
    return reviews


def _marks(image: int, kind: Any, instances: Instances, chosen: BoolArray) -> list[Mark]:
    first, last = instances.image_offsets[image : image + 2]
    rows, scores = first + np.flatnonzero(chosen[first:last]), getattr(instances, "scores", None)
    if scores is not None:
        rows = rows[np.argsort(-scores[rows], kind="stable")]
    return [
        Mark(
            kind,
            tuple(instances.boxes[:, row].tolist()),
            int(instances.label[row]),
            None if scores is None else float(scores[row]),
        )
        for row in rows[:MOST_MARKS]
    ]


def _size(image: ImageInfo, marks: list[Mark]) -> tuple[float, float]:
    right = max(1.0, *(mark.box[0] + mark.box[2] for mark in marks))
    bottom = max(1.0, *(mark.box[1] + mark.box[3] for mark in marks))
    return image.width or right * 1.03, image.height or bottom * 1.03
