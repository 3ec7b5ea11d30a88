"""One pass over Lightning's validation or test loaders, from which each image is taken once."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...data.per_image import PerImage, as_dicts
from ...errors import InputError, quote
from ..recorder import Recorder
from .metric_observer import MetricObserver, box_format_of, scores_masks
from .outputs import find_detections, iou_types_in, mentions_boxes
from .pixels import Detections, OriginalPixels
from .trainer import dataset_size, loaders

Extract = Callable[[Any, Any], tuple[PerImage, PerImage | None]]

_NOTHING_FOUND = (
    "{step} gave no predictions and targets, so nothing is logged. Return (predictions, targets), "
    "two lists with a dict of boxes and labels (and scores) per image, or update torchmetrics' "
    "MeanAveragePrecision, or pass a function to LightningCallback."
)
_TYPE_NOT_FOUND = (
    "Neither {step} nor a MeanAveragePrecision gave anything for iou_type {iou_type!r}, so nothing "
    "is logged. Leave that option out, or return predictions and targets that have such shapes."
)
_LOADER_UNKNOWN = (
    "MeanAveragePrecision was updated after the last of several loaders, so its images cannot be "
    "told apart, and are not logged. Update it in {step}, or return (predictions, targets)."
)


class Evaluation:
    """Takes what a step returns, or else what it gives to `MeanAveragePrecision`, type by type."""

    def __init__(
        self,
        trainer: Any,
        recorder: Recorder,
        pixels: OriginalPixels,
        extract: Extract | None,
        box_format: str | None,
    ) -> None:
        self._recorder, self._pixels, self._extract = recorder, pixels, extract
        self._stage = "test" if trainer.testing else "val"
        self._step = "test_step" if trainer.testing else "validation_step"
        default_format = "xyxy" if extract else box_format_of(trainer.lightning_module)
        self._box_format = box_format or default_format
        self._wants_masks = bool(extract) or scores_masks(trainer.lightning_module)
        self._loaders, self._loader = loaders(trainer), 0
        self._is_shared = trainer.world_size > 1
        self._taken_from_batch: set[str] = set()
        self._taken: set[str] = set()
        self._waiting: list[tuple[str, Detections, str]] = []
        self._saw_boxes = self._saw_other_types = False
        self._observer = MetricObserver()

    def begin_batch(self, batch: Any, loader: int) -> None:
        self.end_batches()
        self._loader, self._taken_from_batch = loader, set()
        self._saw_boxes = self._saw_boxes or mentions_boxes(batch)
        if self._is_shared:
            self._recorder.set_sampling(self._split(), dataset_size(self._loaders[loader]))

    def read_outputs(self, outputs: Any, batch: Any) -> None:
        self._saw_boxes = self._saw_boxes or mentions_boxes(outputs)
        with self._recorder.guard(split=self._split()):
            extract = self._extract
            if pair := _checked(extract(outputs, batch)) if extract else find_detections(outputs):
                found = Detections(*pair, self._box_format)
                self._take(dict.fromkeys(self._types_of(found), found), self._taken_from_batch)

    def end_batches(self) -> None:
        """Settle the latest batch. Other hooks can update a metric after its step has returned."""
        self._take(self._observer.take(), self._taken_from_batch)

    def end(self) -> None:
        """Fall back on updates at the end of the epoch, or say why there is nothing to log."""
        observed = self._observer.take()
        if len(self._loaders) == 1:
            self._take(observed, self._taken)
        self._add_waiting()
        settings = self._recorder.settings
        if (observed.keys() & settings.chosen(list(observed))) - self._taken:
            self._recorder.say_once(_LOADER_UNKNOWN.format(step=self._step))
        elif self._saw_other_types and not self._taken:
            message = _TYPE_NOT_FOUND.format(step=self._step, iou_type=settings.iou_type)
            self._recorder.say_once(message)
        elif self._saw_boxes and not (self._taken or self._extract):
            self._recorder.say_once(_NOTHING_FOUND.format(step=self._step))

    def close(self) -> None:
        self._observer.close()

    def _types_of(self, found: Detections) -> list[str]:
        """Beside boxes, a step's masks count if the module scores them, and poses on request."""
        wanted = {"bbox", self._recorder.settings.iou_type, "segm" if self._wants_masks else None}
        targets = None if self._has_truth() else found.targets
        present = iou_types_in([*found.predictions, *(targets or ())])
        return [each for each in present if each in wanted] or present or ["bbox"]

    def _take(self, offered: Mapping[str, Detections], taken: set[str]) -> None:
        """Add the types that are not among those `taken` yet."""
        for iou_type in self._recorder.settings.chosen(list(offered)):
            if iou_type not in offered:
                self._saw_other_types |= bool(offered)
            elif iou_type not in taken:
                taken.add(iou_type)
                self._taken.add(iou_type)
                with self._recorder.guard(iou_type, split=self._split()):
                    self._add(offered[iou_type], iou_type)

    def _add(self, detections: Detections, iou_type: str) -> None:
        if self._pixels.cannot_convert_yet(detections, iou_type):
            self._waiting.append((self._split(), detections.without_masks(), iou_type))
            return
        converted = self._pixels.convert(detections, iou_type)
        if self._pixels.lacks_sizes:
            self._recorder.say_once(
                "The targets' boxes are fractions of the image, so the values by size are wrong. "
                "Give pixels, or give each target an orig_size of height and width."
            )
        if iou_type != "segm":
            self._add_waiting()
        self._recorder.update(self._split(), *converted, iou_type=iou_type)

    def _add_waiting(self) -> None:
        """The batches of background images that came before any object."""
        waiting, self._waiting = self._waiting, []
        for split, detections, iou_type in waiting:
            with self._recorder.guard(iou_type, split=split):
                converted = self._pixels.convert(detections, iou_type)
                self._recorder.update(split, *converted, iou_type=iou_type)

    def _split(self) -> str:
        return f"{self._stage}_{self._loader}" if self._loader else self._stage

    def _has_truth(self) -> bool:
        return self._recorder.settings.has_truth(self._split())


def _checked(pair: Any) -> tuple[PerImage, PerImage | None]:
    if not isinstance(pair, Sequence) or len(pair) != 2 or isinstance(pair[0], Mapping):
        raise InputError(f"extract returned {quote(pair)}. Return (predictions, targets).")
    return as_dicts(pair[0], "predictions"), pair[1] and as_dicts(pair[1], "targets")
