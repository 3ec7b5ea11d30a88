"""The analyses of one evaluation, each computed when first asked for, and only once."""

from decimal import ROUND_FLOOR, Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..data.catalog import ImageInfo, base_name
from ..engine.evaluation import Evaluation
from ..formats.thumbnails import Album
from .calibration import Calibration, calibration, has_probabilities
from .errors import ErrorKind, error_breakdown
from .images import Mark, worst_images
from .operating_point import OperatingPoint
from .slices import Summary, images_by_value, slices
from .sweep import ScoreCurve, ScoreSweep

_MOST_CONFUSIONS = 10
_MOST_FIELDS, _MOST_VALUES = 4, 12
_IRRELEVANT_FIELDS = "license", "date_captured"


class Confusion(NamedTuple):
    """How many objects of one class were taken for another, and their share of that class."""

    truth: str
    predicted: str
    objects: int
    share: float


class Slice(NamedTuple):
    """The images that have one value of a field."""

    field: str
    value: Any
    images: int
    summary: Summary


class Exhibit(NamedTuple):
    """One of the worst images, ready to be drawn. Its name has no folders."""

    name: str
    size: tuple[float, float]
    counts: dict[str, Any]
    marks: list[Mark]
    jpeg: bytes | None


class Review:
    """What the pictures, the report and the plugins share.

    Attributes:
        photos: The folder whose photos may be shown, if any may.
    """

    def __init__(self, result: Evaluation, point: OperatingPoint, photos: Path | None) -> None:
        self.result, self.point, self.photos = result, point, photos

    @cached_property
    def errors(self) -> dict[str, ErrorKind]:
        return error_breakdown(self.result)

    @cached_property
    def calibration(self) -> Calibration | None:
        """None unless there are objects, and detections whose scores are probabilities."""
        if not (self.sweep.objects and len(self.sweep.scores) and has_probabilities(self.result)):
            return None
        return calibration(self.result, iou=self.point.iou)

    @cached_property
    def sweep(self) -> ScoreSweep:
        return ScoreSweep.of(self.result.scene, self.result.scene.assign(self.point.iou))

    @cached_property
    def threshold(self) -> float | None:
        """The point's. A score is cut to the fewest digits that keep the same detections."""
        exact, scores = self.point.score_threshold, self.sweep.scores
        if exact is None or exact not in scores:
            return exact
        dropped = scores[: np.searchsorted(scores, exact)].max(initial=-np.inf)
        shorter = (_rounded_down(exact, digits) for digits in range(2, 17))
        return next((each for each in shorter if each > dropped), exact)

    @cached_property
    def stops(self) -> ScoreCurve | None:
        """The exact rates at about a hundred round thresholds, and at the operating point's."""
        scores = self.sweep.scores
        if self.threshold is None or not len(scores):
            return None
        low, high = (0, 1) if has_probabilities(self.result) else scores[[0, -1]]
        even = [_rounded_down(low + (high - low) * at / 100, 4) for at in range(101)]
        return self.sweep.at(np.union1d(even, [self.threshold]), beta=1)

    @cached_property
    def confusions(self) -> list[Confusion]:
        """The pairs of classes that are mixed up most often at the operating point."""
        matrix, labels = self.point.confusion_matrix, self.point.labels
        rows, columns = matrix[:-1, :-1].nonzero()
        filled = zip(matrix[rows, columns].tolist(), rows, columns, strict=True)
        cells = sorted((cell for cell in filled if cell[1] != cell[2]), key=lambda cell: -cell[0])
        return [
            Confusion(labels[row], labels[column], count, count / int(matrix[row].sum()))
            for count, row, column in cells[:_MOST_CONFUSIONS]
        ]

    @cached_property
    def slices(self) -> list[Slice]:
        """A slice for each value of the image fields that have only a handful."""
        images = self.result.truth.images
        fields = [name for name in images.field_names if name not in _IRRELEVANT_FIELDS]
        groups = {field: _ids_by_value(self.result, field) for field in fields}
        most_values = min(_MOST_VALUES, len(images) // 2)
        chosen = [field for field in fields if 2 <= len(groups[field]) <= most_values]
        members = {
            (field, value): ids
            for field in chosen[:_MOST_FIELDS]
            for value, ids in groups[field].items()
        }
        summaries = slices(self.result, members) if members else {}
        return [
            Slice(field, value, len(ids), summaries[field, value])
            for (field, value), ids in members.items()
        ]

    @cached_property
    def exhibits(self) -> list[Exhibit]:
        album, exhibits = self.photos and Album(self.photos), []
        for image, size, counts, marks in worst_images(self.result, self.point):
            photo = album.thumbnail(image) if album else None
            size = photo.size if photo and not (image.width and image.height) else size
            exhibits.append(Exhibit(_name(image), size, counts, marks, photo and photo.jpeg))
        return exhibits


def _name(image: ImageInfo) -> str:
    return base_name(image.name) or f"image {base_name(str(image.id))}"


def _ids_by_value(result: Evaluation, field: str) -> dict[Any, list[Any]]:
    ids = result.truth.images.ids
    members = images_by_value(result.truth.images, field)
    return {value: [ids[at] for at in positions.tolist()] for value, positions in members.items()}


def _rounded_down(value: float, digits: int) -> float:
    """To that many significant digits."""
    number = Decimal(repr(float(value)))
    return float(number.quantize(Decimal(1).scaleb(number.adjusted() + 1 - digits), ROUND_FLOOR))
