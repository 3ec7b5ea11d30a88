"""Pascal VOC's rules."""

from dataclasses import dataclass

import numpy as np

from ...arrays import FloatArray
from ...data import Truth
from ..pairing import Pairs
from .base import ALL_SIZES, Band, ObjectRoles, Protocol, Statistic


@dataclass(frozen=True, kw_only=True)
class Voc(Protocol):
    """Difficult objects are ignored, and AP is the area under the whole curve."""

    iou_thresholds: tuple[float, ...] = (0.5,)
    max_detections: tuple[int, ...] = ()
    bands: tuple[Band, ...] = (Band(ALL_SIZES, 0, float(np.finfo(float).max)),)
    recall_points: tuple[float, ...] = ()

    name = "voc"
    options = ("iou_thresholds",)
    flags = ("difficult",)
    inclusive_corners = True

    @property
    def statistics(self) -> list[Statistic]:
        return [Statistic("mAP", "AP")]

    def object_roles(self, truth: Truth, areas: FloatArray) -> ObjectRoles:
        ignored = truth.crowd | truth.difficult
        return ObjectRoles(np.ones(len(truth), bool), ignored, ignored)

    def choices(self, pairs: Pairs) -> Pairs:
        """A detection has no second choice when the object that it overlaps most is taken."""
        return pairs.best_of_each_detection()


@dataclass(frozen=True, kw_only=True)
class Voc07(Voc):
    """Eleven recall points, as `voc_eval` makes them: 0.3, 0.6 and 0.7 are each a hair too high."""

    recall_points: tuple[float, ...] = tuple(np.arange(0, 1.1, 0.1).tolist())

    name = "voc07"
