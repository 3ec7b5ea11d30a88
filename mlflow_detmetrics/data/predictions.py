"""A detector's output, joined to the truth that it is scored against."""

from dataclasses import dataclass

from ..arrays import FloatArray
from .instances import Instances


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Predictions(Instances):
    """Detections, on the images and classes of one `Truth`.

    Attributes:
        scores: `(N,)` any finite numbers; higher is more confident.
        box_format: How the source's four numbers were read.
    """

    scores: FloatArray
    box_format: str = "xywh"
