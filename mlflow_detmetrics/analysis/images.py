"""The operating point image by image, and what is to be seen on the worst ones."""

from typing import Any, Literal, NamedTuple

import numpy as np

from ..arguments import check_number, checks_arguments
from ..arrays import BoolArray, IntArray
from ..data import ImageInfo, Images, Instances
from ..errors import InputError
from ..scoring.result import Result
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


@checks_arguments
def per_image(result: Result, point: OperatingPoint) -> list[dict[str, Any]]:
    """Count the hits, false alarms and misses in each image of a `result`, at its `point`.

    Returns:
        A dict for each image, with `image_id`, `file_name`, `TP`, `FP` and `FN`.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> result = dm.evaluate(*dm.simulate())
        >>> dm.per_image(result, dm.operating_point(result))[0]["file_name"]
        'simulated-000.jpg'
    """
    counts = _counts(result, point).tolist()
    return [_row(result.truth.images, at, each) for at, each in enumerate(counts)]


@checks_arguments
def worst_images(result: Result, point: OperatingPoint, *, count: int = 12) -> list[ImageReview]:
    """Find the `count` images of a `result` with the most mistakes at its operating `point`.

    Returns:
        For each, the worst first: its `image`, `size`, row of `per_image` as `counts`, and the
        `marks` to draw, each with a `kind`, `box`, `label` and `score`.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> result = dm.evaluate(*dm.simulate())
        >>> len(dm.worst_images(result, dm.operating_point(result), count=3))
        3
    """
    check_number("count", count, 0)
    counts = _counts(result, point)
    mistakes = counts[:, 1:].sum(axis=1)
    worst = [at for at in np.argsort(-mistakes, kind="stable")[:count].tolist() if mistakes[at]]
    truth, predictions, (kept, missed) = result.truth, result.predictions, point.outcomes
    layers = [
        ("found", truth, result.scene.wanted[0] & ~missed),
        ("hit", predictions, kept.is_hit()),
        ("missed", truth, missed),
        ("false alarm", predictions, kept.false_positives),
    ]
    reviews = []
    for at in worst:
        image, marks = truth.images.entries[at], [m for layer in layers for m in _marks(at, *layer)]
        row = _row(truth.images, at, counts[at].tolist())
        reviews.append(ImageReview(image, _size(image, marks), row, marks))
    return reviews


def _counts(result: Result, point: OperatingPoint) -> IntArray:
    """The hits, false alarms and misses of each image. `(images, 3)`."""
    truth, predictions, (kept, missed) = result.truth, result.predictions, point.outcomes
    if point.classes is not truth.classes or len(kept.false_positives) != len(predictions):
        raise InputError("point is of another result. Give operating_point(result).")
    images = (
        predictions.image[kept.hits.detection],
        predictions.image[kept.false_positives],
        truth.image[missed],
    )
    return np.column_stack([np.bincount(each, minlength=len(truth.images)) for each in images])


def _row(images: Images, at: int, counts: list[int]) -> dict[str, Any]:
    identity = {"image_id": images.ids[at], "file_name": images.entries[at].name}
    return identity | dict(zip(("TP", "FP", "FN"), counts, strict=True))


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
