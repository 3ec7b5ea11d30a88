"""A simulated detector: it sees coloured boxes, and errs about them as a real one would.

The demo copies this file into its model, so it imports nothing else of mlflow-detmetrics.
"""

import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

WIDTH, HEIGHT = 640, 480
SHARES = 0.36, 0.28, 0.1, 0.1, 0.08, 0.08  # Of each class.
COLOURS = (
    (220, 40, 40),
    (40, 80, 220),
    (40, 170, 60),
    (240, 200, 30),
    (170, 60, 200),
    (30, 200, 210),
)
BACKGROUND = 128, 128, 128

_LOOKALIKES = np.array([3, 2, 1, 4, 3, 0])
_EASE = np.array([1.0, 1.08, 0.92, 0.8, 0.88, 0.97])
_LEAST_SIDE = 6

Floats = NDArray[np.float64]


def load(weights: str) -> Callable[[Any], dict[str, Any]]:
    """The weights are JSON with a `skill` and a `seed`."""
    chosen = json.loads(Path(weights).read_bytes())
    return lambda image: detect(coloured_boxes(image), **chosen)


def coloured_boxes(image: Any) -> Floats:
    """`(N, 5)` x, y, width, height and class of each patch of a class's colour in a PIL image."""
    from PIL import Image
    from scipy import ndimage

    (palette := Image.new("P", (1, 1))).putpalette(np.ravel([*COLOURS, BACKGROUND]).tolist())
    classes = np.asarray(image.quantize(palette=palette, dither=Image.Dither.NONE))
    patches = [
        (x.start, y.start, x.stop - x.start, y.stop - y.start, label)
        for label in range(len(COLOURS))
        if (pixels := classes == label).any()
        for y, x in ndimage.find_objects(ndimage.label(pixels)[0])
    ]
    boxes = np.array(patches, np.float64).reshape(-1, 5)
    return boxes[boxes[:, 2:4].min(axis=1) >= _LEAST_SIDE]


def detect(objects: Floats, skill: float, seed: int) -> dict[str, Any]:
    """In one image with these `coloured_boxes`. It makes the same errors each time."""
    rng = np.random.default_rng([seed, zlib.crc32(objects.tobytes())])
    rows = detections(np.column_stack([np.zeros(len(objects)), objects]), 1, skill, rng)
    corners = np.hstack([rows[:, 1:3], rows[:, 1:3] + rows[:, 3:5]])
    return {"boxes": corners, "scores": rows[:, 5], "labels": rows[:, 6].astype(int)}


def detections(objects: Floats, images: int, skill: float, rng: np.random.Generator) -> Floats:
    """`(N, 6)` image, box and class -> `(M, 7)` image, box, score and class."""
    count, sizes, label = len(objects), objects[:, 3:5], objects[:, 5].astype(int)
    ease = (skill * _EASE[label] * (1 - 4 / np.sqrt(sizes.prod(axis=1)))).clip(0.02, 0.98)
    error = rng.lognormal(0, 0.5, count) * (0.16 - 0.15 * ease)
    shift, stretch = rng.normal(size=(2, count, 2)) * error[:, None]
    mistaken = rng.random(count) < 0.25 * (1 - ease)
    found = np.column_stack(
        [
            objects[:, 0],
            objects[:, 1:3] + sizes * shift,
            sizes * np.exp(stretch),
            rng.beta(1.5 + 4 * ease * ~mistaken, 1.5) * np.exp(-1.5 * error),
            np.where(mistaken, _LOOKALIKES[label], label),
        ]
    )[rng.random(count) < 0.6 + 0.42 * ease]
    clutter = np.column_stack(
        [
            rng.integers(images, size=count),
            random_boxes(rng, count),
            rng.beta(1.1, 1.5 + 3 * skill, count),
            rng.choice(len(SHARES), count, p=SHARES),
        ]
    )
    return np.concatenate([found, clutter])


def random_boxes(rng: np.random.Generator, count: int) -> Floats:
    sides = rng.lognormal(np.log(60), 0.7, (count, 1)) * rng.lognormal(0, 0.25, (count, 2))
    sizes = sides.clip(10, 400)
    return np.hstack([rng.random((count, 2)) * (np.array([WIDTH, HEIGHT]) - sizes), sizes])
