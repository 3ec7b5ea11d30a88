"""DOTA's rules, as its development kit has them."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from ...arrays import FloatArray, IntArray
from ...data import Predictions, Truth
from ...shapes import Overlap
from .voc import Voc07


@dataclass(frozen=True, kw_only=True)
class Dota(Voc07):
    """A match needs an overlap above the threshold, and no pixel is added to a side."""

    name = "dota"
    inclusive_corners = False

    def overlap(self, truth: Truth, predictions: Predictions) -> Overlap:
        return cast(Overlap, _Strict(super().overlap(truth, predictions)))


class _Strict:
    """An overlap that is less by its last bit, and so fails a threshold that it only equals."""

    def __init__(self, overlap: Overlap) -> None:
        self._overlap = overlap

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_overlap"), name)

    def measure(self, detections: IntArray, objects: IntArray, threshold: float) -> FloatArray:
        exact = self._overlap.measure(detections, objects, threshold)
        return np.nextafter(exact, np.floor(exact))  # 0 and 1 stay.
