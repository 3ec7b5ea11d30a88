"""All that the page's script is given."""

from typing import Any

import numpy as np

from ...analysis.comparison.changes import Changes
from ...analysis.error_breakdown import ERROR_NAMES, Diagnosis
from ...analysis.images import canvas_sizes
from ...analysis.label_issues import ISSUE_NAMES
from ...analysis.outcomes import NONE
from ...arrays import IntArray
from ...data.file_names import without_location
from ..album import image_name
from ..error_guide import ERROR_KINDS
from ..review import Review
from .embedding import embed, most_telling
from .packing import packed, packed_columns
from .rows import Placing, Rows

_MOST_ISSUES = 1000
_STEPS_ACROSS = 1000  # Places are rounded to this share of an image, or to a pixel if that is less.


class PageData:
    """The baseline's rows are on the candidate's images and objects. It can have more classes.

    Attributes:
        shown: The positions of the images that the page may name.
    """

    def __init__(self, review: Review, changes: Changes | None) -> None:
        self._review, self._changes, truth = review, changes, review.result.truth
        telling = most_telling(review, changes)
        self.shown, self.embedded = np.sort(np.array(telling, np.int64)), embed(review, telling)
        self._places = np.full(len(truth.images), NONE)
        self._places[self.shown] = np.arange(len(self.shown))
        self._canvases = canvas_sizes(review.result)
        self._unit = (
            min(float(np.median(self._canvases)) / _STEPS_ACROSS, 1) if len(truth.images) else 1
        )

        others = changes.baseline.truth.classes.labels if changes else ()
        self.classes = {
            name: at for at, name in enumerate(dict.fromkeys([*truth.classes.labels, *others]))
        }
        own = np.arange(len(truth)), np.arange(len(truth.classes))
        placing = Placing(self._places, *own, self._unit, sharers=2 if changes else 1)
        self.runs = [Rows(review.result, review.point, placing)]
        if changes:
            images, objects = changes.counterparts
            classes = np.array([self.classes[name] for name in others], np.int64)
            placing = placing._replace(
                images=self._places[images], objects=objects, classes=classes
            )
            self.runs.append(Rows(changes.baseline, changes.baseline_point, placing))

    def as_json(self) -> dict[str, Any]:
        review, protocol = self._review, self._review.result.protocol
        diagnoses = [
            review.diagnosis,
            *([Diagnosis.of(self._changes.baseline.scene)] if self._changes else []),
        ]
        return {
            "classes": list(self.classes),
            "classScores": self._class_scores(),
            "errors": [ERROR_KINDS[name].case for name in ERROR_NAMES],
            "overlap": protocol.shape.overlap_name,
            "isFilled": protocol.shape.is_raster,
            "unit": self._unit,
            "images": self._images(),
            "fields": [packed(self._value_codes(values)) for values in review.fields.values()],
            "runs": [run.for_page(each) for run, each in zip(self.runs, diagnoses, strict=True)],
            "issues": self._issues(),
            "photos": {int(self._places[at]): each for at, each in self.embedded.photos.items()},
            "missingPhotos": self._places[self.embedded.missing].tolist(),
        }

    def _value_codes(self, members: dict[Any, IntArray]) -> IntArray:
        codes = np.zeros(len(self._places), np.int64)
        for code, images in enumerate(members.values()):
            codes[images] = code
        return codes[self.shown]

    def _images(self) -> dict[str, Any]:
        """A name keeps its relative folders, which tell namesakes apart."""
        entries = [self._review.result.truth.images.entries[at] for at in self.shown]
        width, height = self._canvases[self.shown].T / self._unit
        is_sized = np.array([bool(each.width and each.height) for each in entries])
        return {
            "names": [without_location(each.name) or image_name(each) for each in entries],
            "areAnonymous": self._review.result.truth.images.are_anonymous,
            "columns": packed_columns(width=width, height=height, isSized=is_sized),
        }

    def _class_scores(self) -> list[dict[str, Any]]:
        """`curve` is the precision at each percent of recall, in thousandths."""
        result = self._review.result
        precision = np.nan_to_num(result.pr_curves.precision_at(result.pr_curves.level()))
        return [
            {key: row[key] and round(row[key], 4) for key in ("AP", "AP_50", "AP_75", "AR")}
            | {"curve": curve if row["objects"] else []}
            for row, curve in zip(
                result.per_class.values(),
                np.rint(1000 * precision).astype(int).tolist(),
                strict=True,
            )
        ]

    def _issues(self) -> list[dict[str, Any]]:
        if not self._review.names_images:
            return []
        issues = self._review.label_issues
        rows = self.runs[0].of_detections(issues.detection)
        return [
            {
                "row": int(rows[at]),
                "object": int(issues.object[at]),
                "kind": ISSUE_NAMES[issues.kind[at]],
                "suspicion": round(float(issues.suspicion[at]), 2),
            }
            for at in np.flatnonzero(rows != NONE)[:_MOST_ISSUES]
        ]
