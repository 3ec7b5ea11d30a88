"""A simulated street scene and simulated detectors, for the demo and the examples."""

from functools import cache
from numbers import Real

import numpy as np

from ..arguments import check_number, checks_arguments
from ..arrays import FloatArray
from ..data import Annotations, ImageInfo, Truth
from .joining.columns import build_truth

_WIDTH, _HEIGHT, _IMAGES, _OBJECTS = 640, 480, 300, 1800
_CLASSES = "person", "car", "truck", "bicycle", "motorcycle", "dog"
_SHARES = 0.36, 0.28, 0.1, 0.1, 0.08, 0.08
_LOOKALIKES = np.array([3, 2, 1, 4, 3, 0])
_EASE = np.array([1.0, 1.08, 0.92, 0.8, 0.88, 0.97])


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
    return (truth := _truth()), _detections(truth, skill, seed)


@cache
def _truth() -> Truth:
    rng = np.random.default_rng(0)
    annotations = Annotations(
        origin="simulated data",
        image_ids=rng.integers(_IMAGES, size=_OBJECTS),
        class_ids=rng.choice(len(_CLASSES), _OBJECTS, p=_SHARES),
        boxes=_random_boxes(rng, _OBJECTS),
        images=[ImageInfo(at, f"simulated-{at:03}.jpg", _WIDTH, _HEIGHT) for at in range(_IMAGES)],
    )
    return build_truth(annotations, _CLASSES)


def _detections(truth: Truth, skill: float, seed: int) -> FloatArray:
    rng, count = np.random.default_rng(seed), len(truth)
    sizes = truth.boxes[2:].T
    ease = (skill * _EASE[truth.label] * (1 - 4 / np.sqrt(truth.area))).clip(0.02, 0.98)
    error = rng.lognormal(0, 0.5, count) * (0.16 - 0.15 * ease)
    shift, stretch = rng.normal(size=(2, count, 2)) * error[:, None]
    mistaken = rng.random(count) < 0.25 * (1 - ease)
    found = np.column_stack(
        [
            truth.image,
            truth.boxes[:2].T + sizes * shift,
            sizes * np.exp(stretch),
            rng.beta(1.5 + 4 * ease * ~mistaken, 1.5) * np.exp(-1.5 * error),
            np.where(mistaken, _LOOKALIKES[truth.label], truth.label),
        ]
    )[rng.random(count) < 0.6 + 0.42 * ease]
    clutter = np.column_stack(
        [
            rng.integers(_IMAGES, size=count),
            _random_boxes(rng, count),
            rng.beta(1.1, 1.5 + 3 * skill, count),
            rng.choice(len(_CLASSES), count, p=_SHARES),
        ]
    )
    return np.concatenate([found, clutter])


def _random_boxes(rng: np.random.Generator, count: int) -> FloatArray:
    sides = rng.lognormal(np.log(60), 0.7, (count, 1)) * rng.lognormal(0, 0.25, (count, 2))
    sizes = sides.clip(10, 400)
    return np.hstack([rng.random((count, 2)) * (np.array([_WIDTH, _HEIGHT]) - sizes), sizes])
