"""Logs MMDetection's `CocoMetric`, which gets the results of all ranks on the first."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array
from ..hooks import built_in
from ..inputs.batches.distributed import rank
from ..shapes import BOXES, MASKS, ShapeKind
from .autolog import Attachment
from .coco_truth import NO_CHECKPOINT, Splits
from .weights import Weights
from .wrapping import Method

if TYPE_CHECKING:
    from .recorder import Recorder


@dataclass
class _Job:
    """One call of a runner's `train`, `val` or `test`."""

    runner: Any
    stage: str
    recorder: "Recorder"
    splits: Splits = field(default_factory=Splits)
    best: str | None = None


_job: ContextVar[_Job | None] = ContextVar("job", default=None)


@built_in
def detmetrics_attach(attachment: Attachment) -> None:
    def wrap_metric(module: Any) -> None:
        from mmengine.runner import Runner

        attachment.wrap(module.CocoMetric, "compute_metrics", _compute_metrics)
        attachment.wrap(Runner, "save_checkpoint", _save_checkpoint)
        for stage in ("train", "val", "test"):
            attachment.wrap(Runner, stage, partial(_run, attachment, stage))

    attachment.when_imported("mmdet.evaluation.metrics.coco_metric", wrap_metric, lowest="3.3")


def _run(attachment: Attachment, stage: str, run: Method, runner: Any) -> Any:
    if rank():
        return run(runner)
    job = _Job(runner, stage, attachment.recorder("MMDetection"))
    job.recorder.is_distributed = False
    token = _job.set(job)
    try:
        with job.recorder.job(is_training=stage == "train", best=partial(_best, job)):
            return run(runner)
    finally:
        _job.reset(token)


def _best(job: _Job) -> str | None:
    """A resumed job may never beat the checkpoint that it remembers."""
    remembered, key = job.runner.message_hub.runtime_info, _ranked_by(job.runner)
    return job.best or remembered.get("best_ckpt") or remembered.get(f"best_ckpt_{key}")


def _ranked_by(runner: Any) -> str | None:
    """The metric of `save_best`, or the first of several."""
    rankers = (hook for hook in runner.hooks if getattr(hook, "save_best", None))
    return next((hook.key_indicators[0] for hook in rankers), None)


def _compute_metrics(compute: Method, metric: Any, results: list[Any]) -> Any:
    metrics = compute(metric, results)  # It also loads the truth and the classes' ids.
    if job := _job.get():
        with job.recorder.guard():
            if not metric.format_only:
                _log(job, metric, [prediction for _, prediction in results])
        job.recorder.begin_evaluation()
    return metrics


def _log(job: _Job, metric: Any, predictions: list[dict[str, Any]]) -> None:
    recorder, runner, class_ids = job.recorder, job.runner, np.array(metric.cat_ids)
    stage = "test" if job.stage == "test" else "val"
    split = job.splits.of(id(metric), stage)
    recorder.set_truth(split, metric._coco_api)
    dataset = getattr(runner, f"{stage}_dataloader").dataset
    recorder.photos = getattr(dataset, "data_prefix", {}).get("img")
    offered = (shape for shape in (BOXES, MASKS) if shape.name in metric.metrics)
    for shape in recorder.options.chosen(offered):
        images = [_as_image(each, class_ids, shape) for each in predictions]
        recorder.update(split, images, iou_types=shape.name)
    is_training = job.stage == "train"
    if recorder.options.gate and not is_training:
        recorder.warn(NO_CHECKPOINT)
    recorder.end_evaluation(
        _step(runner) if is_training else None,
        weights=Weights(runner.iter) if is_training else None,
    )


def _as_image(found: dict[str, Any], class_ids: Array, shape: ShapeKind) -> dict[str, Any]:
    """Labels count the classes in the order of the truth's file. A mask can have its own score."""
    scores = found.get("mask_scores", found["scores"]) if shape == MASKS else found["scores"]
    image = {"image_id": found["img_id"], "boxes": found["bboxes"], "scores": scores}
    return found | image | {"labels": class_ids[found["labels"]]}


def _step(runner: Any) -> int:
    """The epoch, unless its loop or its `LoggerHook` counts iterations."""
    by_epoch = all(getattr(hook, "log_metric_by_epoch", True) for hook in runner.hooks)
    is_by_iteration = hasattr(runner.train_loop, "dataloader_iterator") or not by_epoch
    return runner.iter if is_by_iteration else runner.epoch


def _save_checkpoint(
    save: Method, runner: Any, out_dir: str, filename: str, *args: Any, **kwargs: Any
) -> None:
    """Without `save_best`, the latest is the best. Under `EMAHook`, both are of the average."""
    save(runner, out_dir, filename, *args, **kwargs)
    if (job := _job.get()) is None:
        return
    with job.recorder.guard():
        key = _ranked_by(runner)
        if key is None or filename.startswith(f"best_{key}_".replace("/", "_")):
            job.best, meta = f"{out_dir}/{filename}", kwargs.get("meta") or {}
            job.recorder.saved_best(job.best, Weights(meta.get("iter", runner.iter)))
