"""The analyses of one evaluation, each computed when first asked for, and only once."""

from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ..analysis.calibration import Calibration, calibration, has_probabilities
from ..analysis.error_breakdown import Diagnosis, ErrorBreakdown, priced_errors
from ..analysis.froc import Froc
from ..analysis.label_issues import LabelIssues
from ..analysis.operating_point import ScoreThreshold, point_at_lowest_iou
from ..analysis.slices import Summary, images_by_value, summarise_slices
from ..arrays import IntArray
from ..scoring.result import Result
from .album import Album

WORST_IMAGES = 12
_MOST_FIELDS, _MOST_VALUES = 4, 12  # For slices.
_MOST_FILTERS, _MOST_CHOICES = 20, 200
_IRRELEVANT_FIELDS = "license", "date_captured"


class Slice(NamedTuple):
    """The images that have one value of a field."""

    field: str
    value: Any
    images: int
    summary: Summary


class Review:
    """What the pictures, the report and the plugins share.

    Attributes:
        photos: The folder whose photos may be shown, if any may.
        names_images: Whether single images and their fields may be shown. With photos, the worst
            images are shown in any case.
    """

    def __init__(
        self,
        result: Result,
        score_threshold: ScoreThreshold,
        photos: Path | None,
        *,
        names_images: bool = True,
    ) -> None:
        self.result, self.photos, self.names_images = result, photos, names_images
        self.score_threshold = score_threshold
        self.album = Album(result, photos)
        self.point = point_at_lowest_iou(result, score_threshold)

    @property
    def shows_images(self) -> bool:
        return self.names_images or self.album.is_wanted

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return Diagnosis.of(self.result.scene)

    @cached_property
    def errors(self) -> ErrorBreakdown:
        return priced_errors(self.result.scene, self.diagnosis)

    @cached_property
    def calibration(self) -> Calibration | None:
        """None unless there are objects, and detections whose scores are probabilities."""
        sweep = self.point.sweep
        if not (sweep.objects and len(sweep.scores) and has_probabilities(self.result)):
            return None
        return calibration(self.result, iou=self.point.iou)

    @cached_property
    def froc(self) -> Froc:
        """With all classes pooled, and none on its own."""
        return Froc.of(self.point.sweep, len(self.result.truth.images), self.point.iou)

    @cached_property
    def label_issues(self) -> LabelIssues:
        return LabelIssues.of(self.result.scene)

    @cached_property
    def fields(self) -> dict[str, dict[Any, IntArray]]:
        """The images by value, for each field that has few enough values to choose from."""
        images = self.result.truth.images
        names = [name for name in images.field_names if name not in _IRRELEVANT_FIELDS]
        groups = {name: images_by_value(images, name) for name in names if self.names_images}
        few = [each for each in groups.items() if 2 <= len(each[1]) <= _MOST_CHOICES]
        return dict(sorted(few, key=lambda each: len(each[1]) > _MOST_VALUES)[:_MOST_FILTERS])

    @cached_property
    def slices(self) -> list[Slice]:
        """A slice for each value of the image fields that have only a handful."""
        most_values = min(_MOST_VALUES, len(self.result.truth.images) // 2)
        chosen = [field for field, values in self.fields.items() if len(values) <= most_values]
        members = {
            (field, value): positions
            for field in chosen[:_MOST_FIELDS]
            for value, positions in self.fields[field].items()
        }
        summaries = summarise_slices(self.result, members) if members else {}
        return [
            Slice(field, value, len(positions), summaries[field, value])
            for (field, value), positions in members.items()
        ]
