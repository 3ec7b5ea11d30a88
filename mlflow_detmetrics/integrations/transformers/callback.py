"""The callback that a user gives to a Transformers `Trainer`."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import transformers

from ...arguments import arguments_for, checks_arguments
from ...data.boxes import check_box_format
from ...engine.options import AreaRanges
from ...gate.definition import Gate
from ...inputs.files.names import ClassMapSource, NamesSource
from ...serving.flavors import CodePaths, FlavorSource
from ..options import AutologOptions
from ..recorder import Recorder
from ..wrapping import wrap
from .follower import Convert, Follower
from .wrappers import wrappers


@checks_arguments
class TrainerCallback(Follower):
    """Logs COCO metrics and pictures at each evaluation of one Trainer, in place of `autolog`.

    Args:
        convert: For a model that is not like DETR. It takes a batch's inputs and the model's
            outputs, and returns predictions and targets as for `Evaluator.update`.
        box_format: Of the boxes that `convert` returns, in the original image's pixels.
        register, flavor, code_paths, best_checkpoint, truth, class_map, class_names, dataset_size,
        prefix, run_id, synchronous, score_threshold, evidence, embed_photos, photos, iou_type,
        protocol, iou_thresholds, max_detections, area_ranges, keypoint_sigmas: As for `autolog`.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> callback = dm.TrainerCallback(lambda inputs, outputs: (outputs, inputs["labels"]))

        Then pass `callbacks=[callback]` to the `Trainer`.
    """

    def __init__(
        self,
        convert: Convert | None = None,
        *,
        box_format: str = "xyxy",
        register: Gate | None = None,
        flavor: FlavorSource | None = None,
        code_paths: CodePaths = (),
        best_checkpoint: str | os.PathLike[str] | None = None,
        truth: Any = None,
        class_map: ClassMapSource | None = None,
        class_names: NamesSource | None = None,
        dataset_size: int | Mapping[str, int] | None = None,
        prefix: str = "val",
        run_id: str | None = None,
        synchronous: bool = False,
        score_threshold: float | None = None,
        evidence: bool = True,
        embed_photos: bool = False,
        photos: str | os.PathLike[str] | None = None,
        iou_type: str | None = None,
        protocol: str = "coco",
        iou_thresholds: float | Sequence[float] | None = None,
        max_detections: int | Sequence[int] | None = None,
        area_ranges: AreaRanges | None = None,
        keypoint_sigmas: Sequence[float] | None = None,
    ) -> None:
        options = AutologOptions(**arguments_for(AutologOptions, locals()))
        check_box_format(box_format)
        recorder = Recorder("Transformers", options)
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
