"""Watches the batches of a Transformers `Trainer`, which shows them to no callback."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch


@contextmanager
def watching(trainer: Any, see: Callable[[Mapping[str, Any], Any], None]) -> Iterator[None]:
    """Call `see(inputs, outputs)` after each prediction step. Outputs are None if it made none.

    The step itself returns only the loss, unless the Trainer has `compute_metrics`.
    """
    original = trainer.prediction_step

    def prediction_step(model: Any, inputs: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        whole, outputs = dict(inputs), [None]  # A `compute_loss` often pops the labels.
        with model.register_forward_hook(lambda _model, _args, output: outputs.append(output)):
            returned = original(model, inputs, *args, **kwargs)
        see(whole, outputs[-1])
        return returned

    with patch.object(trainer, "prediction_step", prediction_step):
        yield


class Positions:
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
