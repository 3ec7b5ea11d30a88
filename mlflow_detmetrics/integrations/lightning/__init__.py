"""Gives every Lightning `Trainer` our callback, for as long as it fits, validates or tests."""

from functools import partial
from types import ModuleType
from typing import Any

from ...hooks import built_in
from ..autolog import Attachment
from ..options import AutologOptions
from ..wrapping import Method

PACKAGES = ("lightning.pytorch", "pytorch_lightning")


@built_in
def detmetrics_attach(attachment: Attachment) -> None:
    def wrap_trainer(package: ModuleType) -> None:
        for method in ("fit", "validate", "test"):
            attachment.wrap(package.Trainer, method, partial(_with_callback, attachment.options))

    for package in PACKAGES:
        attachment.when_imported(package, wrap_trainer, lowest="2.1")


def _with_callback(
    options: AutologOptions, run: Method, trainer: Any, /, *args: Any, **kwargs: Any
) -> Any:
    from .follower import AutologCallback

    if any(isinstance(each, AutologCallback) for each in trainer.callbacks):
        return run(trainer, *args, **kwargs)  # A test that a fit starts itself, as RF-DETR's does.
    callback = AutologCallback(options)
    trainer.callbacks = [callback, *trainer.callbacks]
    try:
        return run(trainer, *args, **kwargs)
    finally:
        trainer.callbacks = [each for each in trainer.callbacks if each is not callback]
