"""Logs Ultralytics' validations. Its callbacks never see predictions, so methods are wrapped."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...hooks import hookimpl
from ...tracking.address import current_address
from ..autolog import Attachment
from ..recorder import Recorder
from ..settings import Settings
from ..weights import Weights
from ..wrapping import Method
from .batches import IOU_TYPES, Validation


@dataclass
class _Training:
    trainer: Any
    recorder: Recorder
    has_ended: bool = False


_training: ContextVar[_Training | None] = ContextVar("training", default=None)


@hookimpl
def detmetrics_attach(attachment: Attachment) -> None:
    def wrap_trainer(module: Any) -> None:
        attachment.wrap(module.BaseTrainer, "train", partial(_train, attachment))
        attachment.wrap(module.BaseTrainer, "run_callbacks", _run_callbacks)

    def wrap_validator(module: Any) -> None:
        attachment.wrap(module.BaseValidator, "__call__", partial(_validate, attachment))

    attachment.when_imported("ultralytics.engine.trainer", wrap_trainer)
    attachment.when_imported("ultralytics.engine.validator", wrap_validator)


def _recorder(attachment: Attachment) -> Recorder:
    recorder = attachment.recorder("Ultralytics")
    recorder.is_distributed = sys.modules["ultralytics.utils"].RANK != -1
    return recorder


def _train(attachment: Attachment, train: Method, trainer: Any) -> Any:
    recorder = _recorder(attachment)
    if trainer.args.task in IOU_TYPES:
        recorder.check_gate(trainer.data.get("names"))
    with recorder.guard():
        if trainer.ddp:  # Fresh processes do the training. They get a pickle of the callbacks.
            trainer.callbacks["mlflow_detmetrics"] = [_AutologOnArrival(attachment.settings)]
    token = _training.set(_Training(trainer, recorder))
    try:
        return train(trainer)
    finally:
        _training.reset(token)


def _run_callbacks(run_callbacks: Method, trainer: Any, event: str) -> Any:
    """Finish before Ultralytics ends its run. A training that raises goes straight to teardown."""
    if training := _training.get():
        recorder = training.recorder
        if event == "on_model_save" and trainer.best_fitness == trainer.fitness:
            recorder.checkpoints.saved_best(trainer.best, Weights(trainer.epoch))
        elif event == "on_train_end":
            training.has_ended = True
            recorder.end_training(str(trainer.best) if trainer.best.exists() else None)
        elif event == "teardown":
            recorder.finish(failed=not training.has_ended)
    return run_callbacks(trainer, event)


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
        best = recorder.checkpoints.best
        step = None if best is None else best.step
        return _record(run, validator, recorder, step, weights=best, shown=False)
    epoch = getattr(trainer, "epoch", None)
    is_of_epoch = validator is trainer.validator and epoch is not None
    return _record(
        run, validator, recorder, epoch, weights=Weights(trainer.epoch) if is_of_epoch else None
    )


def _record(
    run: Callable[[], Any], validator: Any, recorder: Recorder, step: int | None, **options: Any
) -> Any:
    """Run a validation and log it. Every rank comes through here."""
    if obstacle := _obstacle(validator.args.task, recorder.settings):
        if validator.args.task != "classify":
            recorder.say_once(f"The task {validator.args.task!r} is not logged: {obstacle}.")
        return run()
    with Validation(validator, recorder).observed():
        stats = run()
    recorder.end_evaluation(step, **options)
    return stats


def _obstacle(task: str, settings: Settings) -> str | None:
    if task not in IOU_TYPES:
        return "only upright boxes, instance masks and poses can be scored"
    if settings.iou_type not in (None, *IOU_TYPES[task]):
        return f"it predicts nothing for iou_type {settings.iou_type!r}. Leave that option out"
    return None


class _AutologOnArrival:
    """Turns `autolog` on in the process that unpickles it, before its trainer is made."""

    def __init__(self, settings: Settings) -> None:
        self.settings = copy(settings)
        if not sys.modules["ultralytics.utils"].SETTINGS["mlflow"]:  # Else it opens a run there.
            self.settings.run_id = current_address(settings.run_id).run_id

    def __setstate__(self, state: dict[str, Settings]) -> None:
        Attachment(state["settings"]).attach()
