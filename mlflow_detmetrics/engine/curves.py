"""P-R curves as arrays."""

from dataclasses import dataclass

import numpy as np

from ..arrays import FloatArray, defined_mean, ratio
from ..errors import InputError, quote
from .options import checked_iou


@dataclass(frozen=True)
class PRCurves:
    """Interpolated precision over all sizes, for T thresholds and K classes.

    A class without objects has NaN throughout.

    Attributes:
        iou_thresholds: `(T,)`.
        recall: `(101,)`, from 0 to 1.
        precision: `(T, K, 101)`.
        average_precision: `(T, K)`.
    """

    iou_thresholds: FloatArray
    recall: FloatArray
    precision: FloatArray
    average_precision: FloatArray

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
        curves = self.precision[level][~np.isnan(self.average_precision[level])]
        return ratio(curves.sum(axis=0), np.array(len(curves)))

    def mean_average_precision(self, level: int) -> float | None:
        """The mAP at one threshold."""
        return defined_mean(self.average_precision[level])
