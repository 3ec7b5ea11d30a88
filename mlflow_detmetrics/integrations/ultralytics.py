"""Logs Ultralytics' validations. Its callbacks never see predictions, so methods are wrapped."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from functools import cached_property, partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import Array
from ..data.tensors import to_numpy
from ..hooks import hookimpl
from ..tracking.address import current_address
from .autolog import Attachment
from .recorder import Recorder
from .settings import Settings
from .weights import Weights

_FRAMEWORK = "Ultralytics"
_TASKS_WITH_BOXES = ("detect", "segment", "pose")
Method = Callable[..., Any]


class _Training(NamedTuple):
    trainer: Any
    recorder: Recorder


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


def _train(attachment: Attachment, train: Method, trainer: Any) -> Any:
    recorder = attachment.recorder(_FRAMEWORK)
    if trainer.args.task in _TASKS_WITH_BOXES:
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
            recorder.end_training(str(trainer.best) if trainer.best.exists() else None)
        elif event == "teardown":
            recorder.finish(failed=True)
    return run_callbacks(trainer, event)


def _validate(
    attachment: Attachment, validate: Method, validator: Any, *args: Any, **kwargs: Any
) -> Any:
    run = partial(validate, validator, *args, **kwargs)
    if (training := _training.get()) is None:
        recorder = attachment.recorder(_FRAMEWORK)
        stats = _record(run, validator, recorder, step=None)
        recorder.finish()
        return stats
    trainer, recorder = training
    if validator is trainer.validator and trainer not in (*args, *kwargs.values()):
        # The closing validation. Its epoch is on the curve already, but only this one is of
        # best.pt itself, which is saved in half precision.
        best = recorder.checkpoints.best
        step = None if best is None else best.step
        return _record(run, validator, recorder, step, weights=best, shown=False)
    return _record(run, validator, recorder, step=getattr(trainer, "epoch", None))


def _record(
    run: Callable[[], Any], validator: Any, recorder: Recorder, step: int | None, **options: Any
) -> Any:
    """Run a validation and log it. Every rank comes through here."""
    if (task := validator.args.task) not in _TASKS_WITH_BOXES:
        if task != "classify":
            recorder.say_once(f"The task {task!r} is not logged: only upright boxes can be scored.")
        return run()
    with _Validation(validator, recorder).observed():
        stats = run()
    with recorder.guard():
        recorder.class_names = {0: "item"} if validator.args.single_cls else validator.names
    recorder.end_evaluation(step, **options)
    return stats


class _Validation:
    """Hands one validation's batches to a recorder, in the original images' pixels."""

    def __init__(self, validator: Any, recorder: Recorder) -> None:
        self._validator, self._recorder = validator, recorder

    @contextmanager
    def observed(self) -> Iterator[None]:
        """Wraps the instance's method, which a subclass cannot bypass by overriding it."""
        update_metrics = self._validator.update_metrics

        def observe(preds: Any, batch: Any) -> Any:
            with self._recorder.guard():
                self._add(preds, batch)
            return update_metrics(preds, batch)

        self._recorder.begin_evaluation()
        self._validator.update_metrics = observe
        try:
            yield
        finally:
            del self._validator.update_metrics

    def _add(self, preds: Any, batch: Any) -> None:
        predictions = map(self._prediction, preds, batch["ratio_pad"], batch["ori_shape"])
        targets = map(self._target, batch["im_file"], batch["ori_shape"])
        self._recorder.update(self._validator.args.split, list(predictions), list(targets))

    def _prediction(self, found: Any, letterbox: Any, shape: tuple[int, int]) -> dict[str, Any]:
        (gain_y, gain_x), (left, top) = letterbox
        corners = to_numpy(found["bboxes"]).reshape(-1, 2, 2)
        corners = ((corners - (left, top)) / (gain_x, gain_y)).clip(0, shape[::-1])
        labels = found["cls"] * 0 if self._validator.args.single_cls else found["cls"]
        return {"boxes": corners.reshape(-1, 4), "scores": found["conf"], "labels": labels}

    def _target(self, path: str, shape: tuple[int, int]) -> dict[str, Any]:
        label, name = self._labels[path], self._names[path]
        boxes = _corners(label["bboxes"]) * np.tile(shape[::-1], 2)
        return {"boxes": boxes, "labels": label["cls"].ravel(), "image_id": name, "file_name": name}

    @cached_property
    def _labels(self) -> dict[str, Any]:
        return {label["im_file"]: label for label in self._validator.dataloader.dataset.labels}

    @cached_property
    def _names(self) -> dict[str, str]:
        return short_names(self._labels)


def _corners(boxes: Array) -> Array:
    centres, sizes = np.hsplit(boxes.astype(np.float64), 2)
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """Each file's name, with no more of its folders than it takes to tell all files apart."""
    parts = {path: tuple(filter(None, path.split(os.sep))) for path in paths}  # noqa: PTH206
    files = set(parts.values())
    depth = next(n for n in count(1) if len({file[-n:] for file in files}) == len(files))
    return {path: "/".join(file[-depth:]) for path, file in parts.items()}


class _AutologOnArrival:
    """Turns `autolog` on in the process that unpickles it, before its trainer is made."""

    def __init__(self, settings: Settings) -> None:
        self.settings = copy(settings)
        if not sys.modules["ultralytics.utils"].SETTINGS["mlflow"]:  # Else it opens a run there.
            self.settings.run_id = current_address(settings.run_id).run_id

    def __setstate__(self, state: dict[str, Settings]) -> None:
        Attachment(state["settings"]).attach()
