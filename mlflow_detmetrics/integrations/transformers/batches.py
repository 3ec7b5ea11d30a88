"""Watches the batches of a Transformers `Trainer`, which shows them to no callback."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

from ...data.batch import PerImage
from ...errors import InputError
from ..collected import are_identified
from ..recorder import Recorder
from ..wrapping import Method, wrap
from .detr import read_detr_batch

Inputs = Mapping[str, Any]
Convert = Callable[[Inputs, Any], tuple[PerImage, PerImage | None]]


class Evaluation:
    """Hands the batches of one evaluation loop to a recorder, each image once."""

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
        args = trainer.args
        self._positions = _Positions(loader, rank=args.process_index, processes=args.world_size)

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
            self._add(*self._read(whole, outputs[-1]))
        return returned

    def _read(self, inputs: Inputs, outputs: Any) -> tuple[PerImage, PerImage | None]:
        if outputs is None:
            raise InputError("The prediction step ran no model(...). Call that, not its forward.")
        if self._convert is None:
            return read_detr_batch(inputs, outputs, self._trainer.model, self._recorder.say_once)
        return self._convert(inputs, outputs)

    def _add(self, predictions: PerImage, targets: PerImage | None) -> None:
        settings = self._recorder.settings
        real = self._positions.of_next_batch(len(predictions))
        if not settings.has_truth(self._split):
            predictions = _numbered(predictions, targets, real.start)
        predictions, targets = predictions[: len(real)], targets and targets[: len(real)]
        iou_type = settings.iou_type or "bbox"
        self._recorder.update(
            self._split, predictions, targets, self._box_format, iou_type=iou_type
        )


class _Positions:
    """Tells where this process's images are in the data set.

    Accelerate deals one batch to each process in turn, and fills up the last round with repeats.
    """

    def __init__(self, loader: Any, *, rank: int, processes: int) -> None:
        self._loader, self._rank, self._processes = loader, rank, processes
        self._dealt = 0

    def of_next_batch(self, images: int) -> range:
        """The positions of the batch's images, short of those at its end that are repeats."""
        share, real = images, images
        if self._processes > 1:
            share = max(images, getattr(self._loader, "total_batch_size", 0) // self._processes)
            if getattr(self._loader, "end_of_dataloader", False) and self._loader.remainder > 0:
                real = min(images, self._loader.remainder - self._rank * share)
        first = self._dealt + self._rank * share
        self._dealt += self._processes * share
        return range(first, first + real)


def _numbered(predictions: PerImage, targets: PerImage | None, first: int) -> PerImage:
    """Images without ids take their positions, which are the same in any number of processes."""
    if are_identified(predictions, targets):
        return predictions
    return [{**image, "image_id": at} for at, image in enumerate(predictions, first)]
