"""What each way of loading weights provides."""

from collections.abc import Mapping
from typing import Any, Protocol

from PIL import Image


class Loaded(Protocol):
    """Loaded weights. Only one thread at a time calls them.

    Attributes:
        class_names: The weights' own, by label. Empty if they have none.
        input_size: As the framework states it. None if it is not known.
        shapes: `masks`, `keypoints` or `obb`, if it is known to predict them.
    """

    class_names: dict[int, str]
    input_size: Any
    shapes: tuple[str, ...]

    def detect(self, image: Image.Image, threshold: float) -> Mapping[str, Any]:
        """What is in an RGB image, in its pixels. It may leave out scores below `threshold`."""
