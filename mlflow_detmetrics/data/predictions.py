"""A detector's output, joined to the truth that it is scored against."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from .annotations import Annotations
from .arrays import FloatArray
from .class_join import ClassMap, join_classes, unknown_class_notes
from .image_join import join_images
from .instances import Instances
from .shapes import read_shapes
from .truth import Truth


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Predictions(Instances):
    """Detections, on the images and classes of one `Truth`.

    Attributes:
        scores: `(N,)` any finite numbers; higher is surer.
        box_format: How the source's four numbers were read.
    """

    scores: FloatArray
    box_format: str = "xywh"


def build_predictions(
    annotations: Annotations, truth: Truth, class_map: ClassMap | None = None
) -> Predictions:
    """Check `annotations`, copy them into columns, and join them to `truth`."""
    scores = _checked_scores(annotations)
    image = join_images(annotations, truth.images)
    label = join_classes(annotations, truth.class_finder, class_map)
    return Predictions(
        origin=annotations.origin,
        images=truth.images,
        classes=truth.classes,
        image=image,
        label=label,
        **read_shapes(annotations, truth.images, image)._asdict(),
        scores=scores,
        box_format=annotations.box_format,
        notes=annotations.notes + unknown_class_notes(annotations, label, "detection"),
    ).tidied()


def _checked_scores(annotations: Annotations) -> FloatArray:
    if annotations.scores is None:
        raise InputError(f"{annotations.origin} has no scores. Is it the truth?")
    scores = np.require(annotations.scores, np.float64, ["OWNDATA"])  # A view is the user's.
    if not (finite := np.isfinite(scores)).all():
        row = int(finite.argmin())
        raise annotations.refuse(row, f"the score is {scores[row]}. It must be a finite number.")
    return scores
