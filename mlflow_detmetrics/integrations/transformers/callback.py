"""The callback that a user gives to a Transformers `Trainer`."""

from functools import cache
from typing import Any

import transformers

from ...data.boxes import check_box_format
from ..recorder import Recorder
from ..settings import Settings
from ..wrapping import wrap
from .batches import Convert
from .follower import Follower
from .wrappers import wrappers


class TrainerCallback(Follower):
    """Logs COCO metrics and pictures at each evaluation of one Trainer, in place of `autolog`.

    Args:
        convert: For a model that is not like DETR. It takes a batch's inputs and the model's
            outputs, and returns predictions and targets as for `Evaluator.update`.
        box_format: Of the boxes that `convert` returns, in the original image's pixels.
        options: Those of `autolog`.
    """

    def __init__(
        self, convert: Convert | None = None, *, box_format: str = "xyxy", **options: Any
    ) -> None:
        check_box_format(box_format)
        recorder = Recorder("Transformers", Settings(**options))
        super().__init__(recorder, convert, box_format if convert else "cxcywh")
        _wrap_trainer()


def explicit_callback(trainer: Any) -> TrainerCallback | None:
    callbacks = trainer.callback_handler.callbacks
    return next((each for each in callbacks if isinstance(each, TrainerCallback)), None)


@cache
def _wrap_trainer() -> None:
    """For good: a callback is not told which Trainer it is given to."""
    for method, wrapper in wrappers(explicit_callback).items():
        wrap(transformers.Trainer, method, wrapper)
