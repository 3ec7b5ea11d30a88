"""What a candidate has fixed and broken, image by image."""

from typing import TYPE_CHECKING

import numpy as np

from ...arrays import IntArray
from ...display.frames import frame_of
from ...scoring.result import Result
from ..matches import image_columns
from ..operating_point import ScoreThreshold, point_at_lowest_iou
from ..outcomes import FALSE_ALARM, HIT
from .alignment import Counterparts
from .differences import comparable_names

if TYPE_CHECKING:
    from pandas import DataFrame


class Changes:
    """Two results at their operating points. Counts are `(images,)`, in the candidate's order.

    Attributes:
        counterparts: Where the baseline's images and objects are in the candidate.
    """

    def __init__(
        self, baseline: Result, candidate: Result, score_threshold: ScoreThreshold
    ) -> None:
        self.names, self.baseline = comparable_names(baseline, candidate), baseline
        self.counterparts = Counterparts.of(baseline, within=candidate)
        self.baseline_point = point_at_lowest_iou(baseline, score_threshold)
        before = self.baseline_point.outcomes
        after = point_at_lowest_iou(candidate, score_threshold).outcomes
        truth, self._images = candidate.truth, candidate.truth.images

        def by_image(images: IntArray) -> IntArray:
            return np.bincount(images, minlength=len(truth.images))

        hit_before = self.counterparts.objects[before.object[before.kind == HIT]]
        hit_after = after.object[after.kind == HIT]
        self.fixed = by_image(truth.image[np.setdiff1d(hit_after, hit_before)])
        self.broken = by_image(truth.image[np.setdiff1d(hit_before, hit_after)])
        alarms_before = self.counterparts.images[before.image[before.kind == FALSE_ALARM]]
        alarms_after = after.image[after.kind == FALSE_ALARM]
        self.false_alarms = by_image(alarms_after) - by_image(alarms_before)

    def worst_first(self) -> IntArray:
        """The images that differ, by how many mistakes they have gained."""
        order = np.lexsort((-self.broken, self.fixed - self.broken - self.false_alarms))
        return order[(self.fixed | self.broken | self.false_alarms)[order] != 0]

    def to_frame(self) -> "DataFrame":
        order = self.worst_first()
        counts = {name: getattr(self, name)[order] for name in ("fixed", "broken", "false_alarms")}
        return frame_of(image_columns(self._images, order) | counts)
