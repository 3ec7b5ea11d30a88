"""The operating point image by image, and what is to be seen on the worst ones."""

from collections.abc import Iterable
from itertools import chain
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from ..arguments import check_number, checks_arguments
from ..arrays import FloatArray, IntArray
from ..data import UNKNOWN, ImageInfo, Images, Instances
from ..display.frames import frame_of_rows, table_html
from ..errors import InputError, examples
from ..scoring.result import Result
from .operating_point import OperatingPoint
from .outcomes import FALSE_ALARM, HIT, MISSED, NONE, WRONG_CLASS, Outcomes

if TYPE_CHECKING:
    from pandas import DataFrame

_COLUMNS = "image_id", "file_name", "TP", "FP", "FN"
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


class ImageRows(list[dict[str, Any]]):
    def to_frame(self) -> "DataFrame":
        return frame_of_rows(self, _COLUMNS)

    _repr_html_ = table_html


class ImageReviews(list[ImageReview]):
    def to_frame(self) -> "DataFrame":
        return frame_of_rows((each.counts for each in self), _COLUMNS)

    _repr_html_ = table_html


@checks_arguments
def per_image(result: Result, point: OperatingPoint) -> ImageRows:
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
    return ImageRows(_row(result.truth.images, at, each) for at, each in enumerate(counts))


@checks_arguments
def worst_images(result: Result, point: OperatingPoint, *, count: int = 12) -> ImageReviews:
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
    counts, images, reviews = _counts(result, point), result.truth.images, ImageReviews()
    sizes = canvas_sizes(result)
    for at in by_mistakes(result, point)[:count].tolist():
        marks = _marks(result, point.outcomes.where(point.outcomes.image == at))
        row = _row(images, at, counts[at].tolist())
        reviews.append(ImageReview(images.entries[at], tuple(sizes[at].tolist()), row, marks))
    return reviews


def by_mistakes(result: Result, point: OperatingPoint) -> IntArray:
    """The images that have mistakes, the one with the highest FP + FN first."""
    mistakes = _counts(result, point)[:, 1:].sum(axis=1)
    return np.argsort(-mistakes, kind="stable")[: np.count_nonzero(mistakes)]


def canvas_sizes(result: Result) -> FloatArray:
    """`(images, 2)` width and height. One that the truth does not state is room for the boxes."""
    sizes = np.array([(each.width, each.height) for each in result.truth.images], np.float64)
    if (sizes := sizes.reshape(-1, 2)).all():
        return sizes
    reach = np.zeros_like(sizes.T)
    for rows in (result.truth, result.predictions):
        for side, ends in zip(reach, rows.boxes[:2] + rows.boxes[2:], strict=True):
            np.maximum.at(side, rows.image, ends)
    return np.where(sizes > 0, sizes, np.where(reach > 0, 1.03 * reach, 1).T)


def find_images(images: Images, chosen: Any, asker: str) -> IntArray:
    """The positions of the images that `chosen` names by id or file name."""
    given = chosen.tolist() if hasattr(chosen, "tolist") else chosen
    given = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if odd := [key for key in given if isinstance(key, bool) or not isinstance(key, Real | str)]:
        raise InputError(f"{asker} holds {examples(odd)}. Give the ids or file names of images.")
    found = [
        images.by_name.get(key, []) if (at := images.index.get(key)) == UNKNOWN else [at]
        for key in given
    ]
    if unknown := [key for key, at in zip(given, found, strict=True) if not at]:
        raise InputError(f"{asker} names images that the truth does not list: {examples(unknown)}.")
    return np.fromiter(chain.from_iterable(found), np.int64)


def _counts(result: Result, point: OperatingPoint) -> IntArray:
    """TP, FP and FN of each image. A wrong class is one of each of the last two. `(images, 3)`."""
    if point.predictions is not result.predictions:
        raise InputError("point is of another result. Give operating_point(result).")
    counts = point.outcomes.by_image(len(result.truth.images))
    return counts[:, [HIT, FALSE_ALARM, MISSED]] + counts[:, [WRONG_CLASS]] * (0, 1, 1)


def _row(images: Images, at: int, counts: list[int]) -> dict[str, Any]:
    return dict(zip(_COLUMNS, (images.ids[at], images.entries[at].name, *counts), strict=True))


def _marks(result: Result, outcomes: Outcomes) -> list[Mark]:
    truth, found, is_hit = result.truth, result.predictions, outcomes.kind == HIT
    layers: list[tuple[Any, Instances, IntArray]] = [
        ("found", truth, outcomes.object[is_hit]),
        ("hit", found, outcomes.detection[is_hit]),
        ("missed", truth, outcomes.object[~is_hit]),
        ("false alarm", found, outcomes.detection[~is_hit]),
    ]
    marks = []
    for kind, side, rows in layers:
        rows = np.sort(rows[rows != NONE])
        if side is found:
            rows = rows[np.argsort(-found.scores[rows], kind="stable")]
        for row in rows[:MOST_MARKS]:
            score = float(found.scores[row]) if side is found else None
            marks.append(
                Mark(kind, tuple(side.boxes[:, row].tolist()), int(side.label[row]), score)
            )
    return marks
