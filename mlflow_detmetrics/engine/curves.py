"""P-R curves as arrays."""

from functools import cached_property

import numpy as np

from ..arrays import FloatArray, defined_mean, ratio
from ..errors import InputError, quote
from .accumulation import find_peaks, interpolate, precision_curves
from .options import checked_iou
from .protocols import CURVE_POINTS
from .scoring import Matched


class PRCurves:
    """Interpolated precision over all sizes, for T thresholds and K classes.

    A class without objects has NaN throughout.

    Attributes:
        iou_thresholds: `(T,)`.
        recall: `(101,)`, from 0 to 1.
        average_precision: `(T, K)`.
    """

    def __init__(self, matched: Matched, average_precision: FloatArray) -> None:
        self._matched, self.average_precision = matched, average_precision
        self.iou_thresholds = np.array(matched.scene.protocol.iou_thresholds)
        self.recall = np.array(CURVE_POINTS)

    @cached_property
    def precision(self) -> FloatArray:
        """`(T, K, 101)`. With many classes it is large, so it is made on demand."""
        return self._precision(slice(None))

    def precision_at(self, level: int) -> FloatArray:
        """The curves at one threshold. `(K, 101)`."""
        return self._precision(slice(level, level + 1))[0]

    def level(self, iou: float | None = None) -> int:
        """The position of a threshold. None stands for 0.5 if that was scored, else the lowest."""
        wanted = 0.5 if iou is None else checked_iou(iou)
        found = np.flatnonzero(np.isclose(self.iou_thresholds, wanted))
        if iou is not None and not len(found):
            scored = ", ".join(f"{threshold:g}" for threshold in self.iou_thresholds)
            raise InputError(f"iou is {quote(iou)}, but the result has curves at {scored}.")
        return int(found[0]) if len(found) else 0

    def mean_precision(self, level: int) -> FloatArray:
        """The mean curve of the classes that have objects. `(101,)`."""
        curves = self.precision_at(level)[~np.isnan(self.average_precision[level])]
        return ratio(curves.sum(axis=0), np.array(len(curves)))

    def mean_average_precision(self, level: int) -> float | None:
        """The mAP at one threshold."""
        return defined_mean(self.average_precision[level])

    def _precision(self, levels: slice) -> FloatArray:
        matched = self._matched
        hit, absorbed = (each[levels] for each in matched.matches.outcomes(0))
        objects = np.tile(matched.scene.objects_by_class(), (len(hit), 1))
        peaks, _ = find_peaks(matched.lineup(0), hit, absorbed)
        steps = interpolate(peaks, objects, CURVE_POINTS)
        return precision_curves(steps, objects, len(CURVE_POINTS))
