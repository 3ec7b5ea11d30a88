"""Adds the images without objects that a module keeps from its metric, as DeepForest does.

A false alarm on such an image counts too. Its predictions can be had from a torchvision detector.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from ...arrays.tensors import to_numpy
from ..wrapping import Method, wrap
from .pixels import Detections


class Backgrounds:
    """Keeps the latest predictions of the module's torchvision detectors, until it is closed."""

    def __init__(self, module: Any) -> None:
        self._undo, self.predictions = ExitStack(), list[Any]()
        for part in module.children():
            if any(
                each.__module__.startswith("torchvision.models.detection")
                for each in type(part).__mro__
            ):
                self._undo.enter_context(wrap(part, "forward", self._keep))

    def close(self) -> None:
        self._undo.close()

    def added_to(self, seen: Detections, targets: list[Any]) -> Detections:
        """The whole batch, if the metric got the very same tensors of all its other images."""
        if seen.targets is None or not len(seen.targets) < len(targets) == len(self.predictions):
            return seen
        pairs = zip(self.predictions, targets, strict=True)
        with_objects = [_boxes(*pair) for pair in pairs if to_numpy(pair[1]["boxes"]).any()]
        is_same = with_objects == list(map(_boxes, seen.predictions, seen.targets))
        return Detections(self.predictions, targets, seen.box_format) if is_same else seen

    def _keep(self, forward: Method, *args: Any, **kwargs: Any) -> Any:
        if isinstance(outputs := forward(*args, **kwargs), list):
            self.predictions = outputs
        return outputs


def targets_in(batch: Any) -> list[Any]:
    """The batch's list of a dict with `boxes` for each image, if it has one."""
    parts = (
        batch.values()
        if isinstance(batch, Mapping)
        else batch
        if isinstance(batch, list | tuple)
        else ()
    )
    lists = (part for part in parts if isinstance(part, list | tuple) and part)
    return next(
        (
            list(each)
            for each in lists
            if all(isinstance(one, Mapping) and "boxes" in one for one in each)
        ),
        [],
    )


def _boxes(*images: Mapping[str, Any]) -> list[int]:
    return [id(image.get("boxes")) for image in images]
