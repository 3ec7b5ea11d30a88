"""The analyses of one evaluation, each computed when first asked for, and only once."""

from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..analysis.calibration import Calibration, calibration, has_probabilities
from ..analysis.confusion import Confusion, commonest_confusions
from ..analysis.error_breakdown import ErrorKind, error_breakdown
from ..analysis.images import Mark, worst_images
from ..analysis.operating_point import point_at_lowest_iou
from ..analysis.slices import Summary, images_by_value, summarise_slices
from ..analysis.sweep import ScoreCurve, rounded_down
from ..data import ImageInfo
from ..data.file_names import base_name, without_location
from ..scoring.result import Result
from .thumbnails import Thumbnails

_MOST_CONFUSIONS = 10
_MOST_FIELDS, _MOST_VALUES = 4, 12
_IRRELEVANT_FIELDS = "license", "date_captured"


class Slice(NamedTuple):
    """The images that have one value of a field."""

    field: str
    value: Any
    images: int
    summary: Summary


class ShownImage(NamedTuple):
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
        names_images: Whether single images and their fields may be shown. With `photos`, the worst
            images are shown in any case.
    """

    def __init__(
        self,
        result: Result,
        score_threshold: float | None,
        photos: Path | None,
        *,
        names_images: bool = True,
    ) -> None:
        self.result, self.photos, self.names_images = result, photos, names_images
        self.point = point_at_lowest_iou(result, score_threshold)

    @property
    def shows_images(self) -> bool:
        return self.names_images or self.photos is not None

    @cached_property
    def errors(self) -> dict[str, ErrorKind]:
        return error_breakdown(self.result)

    @cached_property
    def calibration(self) -> Calibration | None:
        """None unless there are objects, and detections whose scores are probabilities."""
        sweep = self.point.sweep
        if not (sweep.objects and len(sweep.scores) and has_probabilities(self.result)):
            return None
        return calibration(self.result, iou=self.point.iou)

    @cached_property
    def stops(self) -> ScoreCurve | None:
        """The exact rates at about a hundred round thresholds, and at the operating point's."""
        sweep, threshold = self.point.sweep, self.point.short_threshold
        if threshold is None or not len(sweep.scores):
            return None
        low, high = (0, 1) if has_probabilities(self.result) else sweep.scores[[0, -1]]
        even = [rounded_down(low + (high - low) * at / 100, 4) for at in range(101)]
        return sweep.at(np.union1d(even, [threshold]), beta=1)

    @cached_property
    def confusions(self) -> list[Confusion]:
        """The pairs of classes that are mixed up most often at the operating point."""
        return commonest_confusions(self.point, _MOST_CONFUSIONS)

    @cached_property
    def slices(self) -> list[Slice]:
        """A slice for each value of the image fields that have only a handful."""
        if not self.names_images:
            return []
        images = self.result.truth.images
        fields = [name for name in images.field_names if name not in _IRRELEVANT_FIELDS]
        groups = {field: images_by_value(images, field) for field in fields}
        most_values = min(_MOST_VALUES, len(images) // 2)
        chosen = [field for field in fields if 2 <= len(groups[field]) <= most_values]
        members = {
            (field, value): positions
            for field in chosen[:_MOST_FIELDS]
            for value, positions in groups[field].items()
        }
        summaries = summarise_slices(self.result, members) if members else {}
        return [
            Slice(field, value, len(positions), summaries[field, value])
            for (field, value), positions in members.items()
        ]

    @cached_property
    def shown_images(self) -> list[ShownImage]:
        if not self.shows_images:
            return []
        thumbnails, shown_images = self.photos and Thumbnails(self.photos), []
        for image, size, counts, marks in worst_images(self.result, self.point):
            photo = thumbnails.of(image) if thumbnails else None
            size = photo.size if photo and not (image.width and image.height) else size
            shown_images.append(ShownImage(_name(image), size, counts, marks, photo and photo.jpeg))
        return shown_images

    @property
    def missing_photos(self) -> int:
        """How many of the worst images lack their photo, although photos were asked for."""
        return sum(each.jpeg is None for each in self.shown_images) if self.photos else 0


def _name(image: ImageInfo) -> str:
    name, key = (base_name(without_location(each)) for each in (image.name, str(image.id)))
    return name or f"image {key}"
