"""The callback that a user gives to a Lightning `Trainer`. Importing it imports Lightning."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ...arguments import arguments_for, checks_arguments
from ...data.boxes import check_box_format
from ...engine.options import AreaRanges
from ...gate.definition import Gate
from ...inputs.files.names import ClassMapSource, NamesSource
from ...serving.flavors import CodePaths, FlavorSource
from ..options import AutologOptions
from .batches import Extract
from .follower import Follower


@checks_arguments
class LightningCallback(Follower):
    """Logs COCO metrics and pictures at every validation and test, with or without `autolog`.

    Args:
        extract: For a model with unusual outputs. `extract(outputs, batch)` is called with what
            each step returned, and returns `(predictions, targets)` as for `Evaluator.update`.
        box_format: Of the boxes that the step or `extract` returns. By default two corners, or
            without `extract`, that of the module's `MeanAveragePrecision` if it has one.
        register, flavor, code_paths, best_checkpoint, truth, class_map, class_names, dataset_size,
        prefix, run_id, synchronous, score_threshold, evidence, embed_photos, photos, iou_type,
        protocol, iou_thresholds, max_detections, area_ranges, keypoint_sigmas: As for `autolog`.

    Example:
        >>> import lightning, mlflow_detmetrics as dm
        >>> callback = dm.LightningCallback(lambda outputs, batch: (outputs, batch[1]))
        >>> trainer = lightning.Trainer(callbacks=[callback])
    """

    def __init__(
        self,
        extract: Extract | None = None,
        *,
        box_format: str | None = None,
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
        if box_format is not None:
            check_box_format(box_format)
        super().__init__(options, extract, box_format)
