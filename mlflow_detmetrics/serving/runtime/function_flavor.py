"""Any other framework, through a function of the user's."""

import sys
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

from PIL import Image

from .errors import UnusableModelError


class FunctionModel:
    """`function` is `module:name`. It takes the weights' path, and returns a detecting function."""

    input_size = None
    shapes: tuple[str, ...] = ()

    def __init__(self, function: str, weights: Path, /, **options: Any) -> None:
        module, _, name = function.partition(":")
        script, main = import_module(module), sys.modules["__main__"]
        sys.modules["__main__"] = script  # Where a pickle looks for a training script's classes.
        try:
            self._detect = getattr(script, name)(str(weights), **options)
        finally:
            sys.modules["__main__"] = main
        self.class_names: dict[int, str] = {}
        if not callable(self._detect):
            raise UnusableModelError(
                f"{name} returns {type(self._detect).__name__}. Return a function of one image."
            )

    def detect(self, image: Image.Image, threshold: float) -> Any:
        with sys.modules["torch"].no_grad() if "torch" in sys.modules else nullcontext():
            return self._detect(image)
