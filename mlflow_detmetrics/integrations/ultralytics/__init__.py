"""Logs Ultralytics' validations. Its callbacks never see predictions, so methods are wrapped."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ...hooks import built_in
from ..autolog import Attachment
from ..options import AutologOptions
from ..weights import Weights
from ..wrapping import Method
from .batches import SHAPES, Validation

if TYPE_CHECKING:
    from ..recorder import Recorder


@dataclass
class _Training:
    trainer: Any
    recorder: Recorder
    best: Weights | None = None
    has_ended: bool = False


LOWEST = "8.3.170"
_DECISIVE = (
    *("conf", "iou", "max_det", "agnostic_nms", "nms", "end2end"),
    *("classes", "augment", "tile", "tile_overlap"),
)
_training: ContextVar[_Training | None] = ContextVar("training", default=None)


@built_in
def detmetrics_attach(attachment: Attachment) -> None:
    def wrap_trainer(module: Any) -> None:
        attachment.wrap(module.BaseTrainer, "train", partial(_train, attachment))
        attachment.wrap(module.BaseTrainer, "run_callbacks", _run_callbacks)

    def wrap_validator(module: Any) -> None:
        attachment.wrap(module.BaseValidator, "__call__", partial(_validate, attachment))

    attachment.when_imported("ultralytics.engine.trainer", wrap_trainer, lowest=LOWEST)
    attachment.when_imported("ultralytics.engine.validator", wrap_validator, lowest=LOWEST)


def _recorder(attachment: Attachment) -> Recorder:
    recorder = attachment.recorder("Ultralytics")
    recorder.is_distributed = sys.modules["ultralytics.utils"].RANK != -1
    return recorder


def _train(attachment: Attachment, train: Method, trainer: Any) -> Any:
    recorder = _recorder(attachment)
    if trainer.args.task in SHAPES:
        recorder.check_gate(trainer.data.get("names"))
    with recorder.guard():
        # Fresh processes do the training. They get a pickle of the callbacks.
        if getattr(trainer, "ddp", False):
            trainer.callbacks["mlflow_detmetrics"] = [_AutologOnArrival(attachment.options)]
    token = _training.set(_Training(trainer, recorder))
    try:
        return train(trainer)
    finally:
        _training.reset(token)


def _run_callbacks(run_callbacks: Method, trainer: Any, event: str) -> Any:
    """Finish before Ultralytics ends its run. A training that raises goes straight to teardown."""
    if training := _training.get():
        with training.recorder.guard():
            _follow(training, trainer, event)
    return run_callbacks(trainer, event)


def _follow(training: _Training, trainer: Any, event: str) -> None:
    recorder = training.recorder
    if event == "on_model_save" and trainer.best_fitness == trainer.fitness:
        training.best = Weights(trainer.epoch)
        # At the end, the optimiser is stripped from the file.
        recorder.saved_best(trainer.best, training.best, may_change=True)
    elif event == "on_train_end":
        training.has_ended = True
        best = trainer.best if trainer.best.exists() else None
        recorder.end_training(best, flavor="ultralytics", flavor_options=_as_validated(trainer))
    elif event == "teardown":
        recorder.finish(failed=not training.has_ended)


def _as_validated(trainer: Any) -> dict[str, Any]:
    """The options of `predict` that are not in the weights, and that decide what is found."""
    arguments = vars(trainer.validator.args)
    defaults = sys.modules["ultralytics.utils"].DEFAULT_CFG_DICT | {"conf": 0.001}
    chosen = (name for name in _DECISIVE if arguments.get(name) not in (None, defaults.get(name)))
    usual = {"imgsz": arguments["imgsz"], "like_validation": True}
    return usual | {name: arguments[name] for name in chosen}


def _validate(
    attachment: Attachment, validate: Method, validator: Any, *args: Any, **kwargs: Any
) -> Any:
    run = partial(validate, validator, *args, **kwargs)
    if (training := _training.get()) is None:
        recorder = _recorder(attachment)
        stats = _record(run, validator, recorder, step=None)
        recorder.finish()
        return stats
    trainer, recorder = training.trainer, training.recorder
    if validator is trainer.validator and str(kwargs.get("model")) == str(trainer.best):
        # The closing validation. Its epoch is on the curve already, but only this one is of
        # best.pt itself, which is saved in half precision.
        step = training.best.step if training.best else None
        return _record(run, validator, recorder, step, weights=training.best, shown=False)
    epoch = getattr(trainer, "epoch", None)
    is_of_epoch = validator is trainer.validator and epoch is not None
    weights = Weights(trainer.epoch) if is_of_epoch else None
    return _record(run, validator, recorder, epoch, weights=weights)


def _record(
    run: Callable[[], Any], validator: Any, recorder: Recorder, step: int | None, **given: Any
) -> Any:
    """Run a validation and log it. Every rank comes through here."""
    if obstacle := _obstacle(validator.args.task, recorder.options):
        if validator.args.task != "classify":
            recorder.warn(f"The task {validator.args.task!r} is not logged: {obstacle}.")
        return run()
    with Validation(validator, recorder, is_judged=not given.get("shown", True)).observed():
        stats = run()
    recorder.end_evaluation(step, **given)
    return stats


def _obstacle(task: str, options: AutologOptions) -> str | None:
    if task not in SHAPES:
        return "only boxes, instance masks and poses can be scored"
    if options.shape and options.shape not in SHAPES[task]:
        return f"it predicts nothing for iou_type {options.shape.name!r}. Leave that option out"
    return None


class _AutologOnArrival:
    """Turns `autolog` on in the process that unpickles it, before its trainer is made."""

    def __init__(self, options: AutologOptions) -> None:
        from ...tracking.client.address import current_address

        self.options = copy(options)
        if not sys.modules["ultralytics.utils"].SETTINGS["mlflow"]:  # Else it opens a run there.
            run_id = current_address(options.log.run_id).run_id
            self.options.log = replace(options.log, run_id=run_id)

    def __setstate__(self, state: dict[str, AutologOptions]) -> None:
        Attachment(state["options"]).attach()
