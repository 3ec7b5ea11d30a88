"""One pass over Lightning's validation or test loaders, from which each image is taken once."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

from ..data.batch import PerImage
from ..errors import InputError, quote
from .lightning_outputs import find_detections, mentions_boxes
from .lightning_trainer import loaders, sampler_indices
from .metric_observer import MetricObserver, box_format_of
from .pixels import Detections, OriginalPixels
from .recorder import Recorder

Extract = Callable[[Any, Any], tuple[PerImage, PerImage | None]]

_NOTHING_FOUND = (
    "{step} gave no predictions and targets, so nothing is logged. Return (predictions, targets), "
    "two lists with a dict of boxes and labels (and scores) per image, or update torchmetrics' "
    "MeanAveragePrecision, or pass a function to LightningCallback."
)
_LOADER_UNKNOWN = (
    "MeanAveragePrecision was updated after the last of several loaders, so its images cannot be "
    "told apart, and nothing is logged. Update it in {step}, or return (predictions, targets)."
)


class Evaluation:
    """Takes what a step returns, or else what it gives to `MeanAveragePrecision`."""

    def __init__(
        self,
        trainer: Any,
        recorder: Recorder,
        pixels: OriginalPixels,
        extract: Extract | None,
        box_format: str | None,
    ) -> None:
        self._recorder, self._pixels, self._extract = recorder, pixels, extract
        self._split = "test" if trainer.testing else "val"
        self._step = "test_step" if trainer.testing else "validation_step"
        default_format = "xyxy" if extract else box_format_of(trainer.lightning_module)
        self._box_format = box_format or default_format
        self._indices = [sampler_indices(loader) for loader in loaders(trainer)]
        self._loader = 0
        self._batch_is_taken = self._has_images = self._saw_boxes = False
        self._observer = MetricObserver()

    def begin_batch(self, batch: Any, loader: int) -> None:
        self.end_batches()
        self._loader, self._batch_is_taken = loader, False
        self._saw_boxes = self._saw_boxes or mentions_boxes(batch)

    def read_outputs(self, outputs: Any, batch: Any) -> None:
        self._saw_boxes = self._saw_boxes or mentions_boxes(outputs)
        pair = (
            _checked(self._extract(outputs, batch)) if self._extract else find_detections(outputs)
        )
        if pair is not None:
            self._batch_is_taken = True
            self._add(Detections(*pair, self._box_format))

    def end_batches(self) -> None:
        """Settle the latest batch. Other hooks can update a metric after its step has returned."""
        observed = self._observer.take()
        if observed and not self._batch_is_taken:
            self._add(observed)

    def end(self) -> None:
        """Fall back on updates at the end of the epoch, or say why there is nothing to log."""
        observed = self._observer.take()
        if self._has_images or self._extract:
            return
        if observed and len(self._indices) == 1:
            self._add(observed)
        elif observed or self._saw_boxes:
            message = _LOADER_UNKNOWN if observed else _NOTHING_FOUND
            self._recorder.say_once(message.format(step=self._step))

    def close(self) -> None:
        self._observer.close()

    def _add(self, detections: Detections) -> None:
        self._has_images = True
        split = f"{self._split}_{self._loader}" if self._loader else self._split
        predictions, targets, box_format = self._pixels.convert(detections)
        if self._pixels.lacks_sizes:
            self._recorder.say_once(
                "The targets' boxes are fractions of the image, so the values by size are wrong. "
                "Give pixels, or give each target an orig_size of height and width."
            )
        settings = self._recorder.settings
        if targets and settings.prefix_of(split) not in settings.truths:
            targets = self._identified(predictions, targets)
        self._recorder.update(split, predictions, targets, box_format)

    def _identified(self, predictions: PerImage, targets: PerImage) -> PerImage:
        """Images without ids get their index in the data set, which shows a sampler's padding."""
        indices = self._indices[self._loader]
        if indices is None or any(map(_has_identity, [*predictions, *targets])):
            return targets
        ids = list(islice(indices, len(targets)))
        if len(ids) < len(targets):
            raise InputError("There are more images than the sampler drew. Give each an image_id.")
        return [{**target, "image_id": key} for target, key in zip(targets, ids, strict=True)]


def _has_identity(image: Mapping[str, Any]) -> bool:
    return image.get("image_id") is not None or bool(image.get("file_name"))


def _checked(pair: Any) -> tuple[PerImage, PerImage | None]:
    if not isinstance(pair, Sequence) or len(pair) != 2 or isinstance(pair[0], Mapping):
        raise InputError(f"extract returned {quote(pair)}. Return (predictions, targets).")
    return pair[0], pair[1]
