"""Watches the batches of a Transformers `Trainer`, which shows them to no callback."""

from collections.abc import Callable, Mapping, Sized
from contextlib import AbstractContextManager
from typing import Any

from ...errors import InputError
from ...inputs.batches.per_image import PerImage
from ..recorder import Recorder
from ..wrapping import Method, wrap
from .detr import read_detr_batch

Inputs = Mapping[str, Any]
Convert = Callable[[Inputs, Any], tuple[PerImage, PerImage | None]]


class BatchReader:
    """Hands the batches of one evaluation loop to a recorder."""

    def __init__(
        self,
        trainer: Any,
        loader: Any,
        split: str,
        recorder: Recorder,
        convert: Convert | None,
        box_format: str,
    ) -> None:
        self._trainer, self._split, self._recorder = trainer, split, recorder
        self._convert, self._box_format = convert, box_format
        if trainer.args.world_size > 1:  # Accelerate deals whole batches, and fills the last round.
            dataset = getattr(loader, "dataset", None)
            recorder.set_sampling(split, _length(dataset), "batches")

    def observed(self) -> AbstractContextManager[Any]:
        return wrap(self._trainer, "prediction_step", self._prediction_step)

    def _prediction_step(
        self, step: Method, model: Any, inputs: Inputs, *args: Any, **kwargs: Any
    ) -> Any:
        """The step itself returns only the loss, unless the Trainer has `compute_metrics`."""
        whole, outputs = dict(inputs), [None]  # A `compute_loss` often pops the labels.
        with model.register_forward_hook(lambda _model, _args, output: outputs.append(output)):
            returned = step(model, inputs, *args, **kwargs)
        with self._recorder.guard():
            self._recorder.update(self._split, *self._read(whole, outputs[-1]), self._box_format)
        return returned

    def _read(self, inputs: Inputs, outputs: Any) -> tuple[PerImage, PerImage | None]:
        if outputs is None:
            raise InputError("The prediction step ran no model(...). Call that, not its forward.")
        if self._convert is None:
            return read_detr_batch(inputs, outputs, self._trainer.model, self._recorder.warn)
        return self._convert(inputs, outputs)


def _length(dataset: Any) -> int | None:
    """Accelerate's shard of a stream holds the whole, and its own length is that of a share."""
    whole = dataset.dataset if type(dataset).__name__ == "IterableDatasetShard" else dataset
    return len(whole) if isinstance(whole, Sized) else None
