"""A simulated street scene and simulated detectors, for the demo and the examples."""

from functools import cache
from numbers import Real
from typing import Any

import numpy as np

from ..arguments import check_number, checks_arguments
from ..arrays import FloatArray
from ..data import Annotations, ImageInfo, Truth
from .joining.columns import build_truth
from .simulated_detector import BACKGROUND, COLOURS, HEIGHT, SHARES, WIDTH, detections, random_boxes

_IMAGES, _OBJECTS = 300, 1800
_CLASSES = "person", "car", "truck", "bicycle", "motorcycle", "dog"


@checks_arguments
def simulate(skill: float = 0.85, *, seed: int = 0) -> tuple[Truth, FloatArray]:
    """Make up a data set and a detector's output on it, to try this package with.

    Args:
        skill: The detector's, from 0 to 1.
        seed: Of the detections. The 300 street scenes are always the same.

    Returns:
        The truth, and the detections as an `(N, 7)` array.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> truth, predictions = dm.simulate(skill=0.6)
        >>> truth.classes.labels[:3]
        ('person', 'car', 'truck')
    """
    check_number("skill", skill, 0, 1, kind=Real)
    check_number("seed", seed, 0)
    truth = _truth()
    objects = np.column_stack([truth.image, truth.boxes.T, truth.label])
    return truth, detections(objects, _IMAGES, skill, np.random.default_rng(seed))


def photo_of(truth: Truth, image: int) -> Any:
    """A PIL image with a box of its class's colour for each object, the small ones in front."""
    from PIL import Image, ImageDraw

    draw = ImageDraw.Draw(photo := Image.new("RGB", (WIDTH, HEIGHT), BACKGROUND))
    for row in sorted(np.flatnonzero(truth.image == image), key=lambda row: -truth.area[row]):
        x, y, width, height = truth.boxes[:, row]
        corners = np.round([x - 1, y - 1, x + width, y + height]).tolist()
        draw.rectangle(corners, COLOURS[truth.label[row]], outline=BACKGROUND)
    return photo


@cache
def _truth() -> Truth:
    rng = np.random.default_rng(0)
    annotations = Annotations(
        origin="simulated data",
        image_ids=rng.integers(_IMAGES, size=_OBJECTS),
        class_ids=rng.choice(len(_CLASSES), _OBJECTS, p=SHARES),
        boxes=random_boxes(rng, _OBJECTS),
        images=[ImageInfo(at, f"simulated-{at:03}.jpg", WIDTH, HEIGHT) for at in range(_IMAGES)],
    )
    return build_truth(annotations, _CLASSES)
