"""The callback that follows a Lightning `Trainer`. Importing it imports Lightning."""

import os
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ...arguments import arguments_for, checks_arguments
from ...data.boxes import check_box_format
from ...engine.options import AreaRanges
from ...gate.definition import Gate
from ...inputs.files.names import ClassMapSource, NamesSource
from ...tracking.client.address import Address, current_address
from ..options import AutologOptions
from . import PACKAGES
from .batches import Extract
from .job import Job


def _callback_classes() -> list[type]:
    """Each of the two packages has a `Callback` of its own."""
    packages = [name for name in PACKAGES if name in sys.modules]
    packages = packages or [PACKAGES[0] if find_spec("lightning") else PACKAGES[1]]
    return [import_module(name).Callback for name in packages]


class _Follower(*_callback_classes()):  # type: ignore[misc]
    """Passes the hooks on to a job. It has no `state_dict`, so checkpoints hold nothing of it."""

    def __init__(
        self, options: AutologOptions, extract: Extract | None = None, box_format: str | None = None
    ) -> None:
        self._options, self._extract, self._box_format = options, extract, box_format
        self._parent_address: Address | None = None
        self._job: Job | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A spawned process cannot see which run is active in its parent."""
        arguments = self._options, self._extract, self._box_format
        return vars(_Follower(*arguments)) | {"_parent_address": current_address()}

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if stage == "predict" or not self._is_in_charge(trainer):
            return
        self._job = Job(trainer, self._options, self._parent_address)
        if trainer.world_size > 1:
            self._job.join_skipped_evaluations(self)

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        if self._job:
            self._job.check_gate()

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        if self._job:
            self._job.begin_evaluation(self._extract, self._box_format)

    def on_validation_batch_start(
        self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        if self._job:
            self._job.begin_batch(batch, dataloader_idx)

    def on_validation_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, *_indices: int
    ) -> None:
        if self._job:
            self._job.end_batch(outputs, batch)

    def on_validation_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        if self._job:
            self._job.end_batches()

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        if self._job:
            self._job.end_evaluation()

    on_test_start = on_validation_start
    on_test_batch_start = on_validation_batch_start
    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end
    on_test_end = on_validation_end

    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        if self._job:
            self._job.has_fitted = True

    def teardown(self, trainer: Any, pl_module: Any, stage: str) -> None:
        self._finish(failed=False)

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self._finish(failed=True)

    def _is_in_charge(self, trainer: Any) -> bool:
        """One callback logs: the user's, if there is one. Like loggers, none in a trial run."""
        ours = [each for each in trainer.callbacks if isinstance(each, _Follower)]
        explicit = [each for each in ours if isinstance(each, LightningCallback)]
        return self in (explicit or ours[:1]) and not trainer.fast_dev_run

    def _finish(self, *, failed: bool) -> None:
        job, self._job = self._job, None
        if job:
            job.finish(failed=failed)


class AutologCallback(_Follower):
    """The callback that `autolog` adds. It gives way to a `LightningCallback`."""


@checks_arguments
class LightningCallback(_Follower):
    """Logs COCO metrics and pictures at every validation and test, with or without `autolog`.

    Args:
        extract: For a model with unusual outputs. `extract(outputs, batch)` is called with what
            each step returned, and returns `(predictions, targets)` as for `Evaluator.update`.
        box_format: Of the boxes that the step or `extract` returns. By default two corners, or
            without `extract`, that of the module's `MeanAveragePrecision` if it has one.
        register, truth, class_map, class_names, dataset_size, prefix, run_id, synchronous,
        score_threshold, evidence, embed_photos, photos, iou_type, protocol, iou_thresholds,
        max_detections, area_ranges, keypoint_sigmas: As for `autolog`.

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
