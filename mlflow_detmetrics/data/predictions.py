"""A detector's output, joined to the truth that it is scored against."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..arrays import FloatArray
from .ids import Id
from .instances import Instances


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Predictions(Instances):
    """Detections, on the images and classes of one `Truth`.

    Attributes:
        scores: `(N,)` any finite numbers; higher is more confident.
        box_format: How the source's four numbers were read.
        class_map: The truth's id for each of the source's class numbers. Empty if they are equal.
    """

    scores: FloatArray
    box_format: str = "xywh"
    class_map: Mapping[int, Id] = field(default_factory=dict)
