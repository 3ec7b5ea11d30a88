"""One pass over Lightning's validation or test loaders, from which each image is taken once."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...errors import InputError, quote
from ...inputs.batches.per_image import PerImage, as_dicts
from ...shapes import BOXES, MASKS, ShapeKind
from ..recorder import Recorder
from .backgrounds import Backgrounds, targets_in
from .metric_observer import MetricObserver, box_format_of, scores_masks
from .outputs import find_detections, find_images, mentions_boxes, shapes_in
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


class BatchReader:
    """Takes what a step returns, or else what it gives to `MeanAveragePrecision`, kind by kind."""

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
        self._taken_from_batch: set[ShapeKind] = set()
        self._taken: set[ShapeKind] = set()
        self._waiting: list[tuple[str, Detections, ShapeKind]] = []
        self._saw_boxes = self._saw_other_shapes = False
        self._observer = MetricObserver()
        self._backgrounds = Backgrounds(trainer.lightning_module)
        self._images: Any = None  # Of the batch in hand, like its targets.
        self._targets: list[Any] = []
        self._came, self._scored = Counter[str](), Counter[tuple[str, ShapeKind]]()

    def begin_batch(self, batch: Any, loader: int) -> None:
        self.end_batches()
        self._loader, self._taken_from_batch = loader, set()
        self._saw_boxes = self._saw_boxes or mentions_boxes(batch)
        images, self._targets = find_images(batch), targets_in(batch)
        self._images = images if self._recorder.options.log.embed_photos else None
        self._came[self._split()] += len(self._targets or (() if images is None else images))
        if self._is_shared:
            self._recorder.set_sampling(self._split(), dataset_size(self._loaders[loader]))

    def read_outputs(self, outputs: Any, batch: Any) -> None:
        self._saw_boxes = self._saw_boxes or mentions_boxes(outputs)
        with self._recorder.guard(split=self._split()):
            extract = self._extract
            if pair := _checked(extract(outputs, batch)) if extract else find_detections(outputs):
                found = Detections(*pair, self._box_format)
                self._take(dict.fromkeys(self._shapes_of(found), found), self._taken_from_batch)

    def end_batches(self) -> None:
        """Settle the latest batch. Other hooks can update a metric after its step has returned."""
        observed = self._observer.take().items()
        whole = {kind: self._backgrounds.added_to(seen, self._targets) for kind, seen in observed}
        self._take(whole, self._taken_from_batch)
        self._images, self._targets, self._backgrounds.predictions = None, [], []

    def end(self) -> None:
        """Fall back on updates at the end of the epoch, or say why there is nothing to log."""
        if self._recorder.has_batches and not self._taken:  # A `CocoEvaluator` has given them.
            return
        observed = self._observer.take()
        if len(self._loaders) == 1:
            self._take(observed, self._taken)
        self._add_waiting()
        for split, came in self._came.items():
            if scored := max(
                (n for (each, _), n in self._scored.items() if each == split), default=0
            ):
                self._recorder.leave_out(split, max(came - scored, 0))
        options = self._recorder.options
        if (observed.keys() & options.chosen(observed)) - self._taken:
            self._recorder.warn(_LOADER_UNKNOWN.format(step=self._step))
        elif options.shape and self._saw_other_shapes and not self._taken:
            message = _TYPE_NOT_FOUND.format(step=self._step, iou_type=options.shape.name)
            self._recorder.warn(message)
        elif self._saw_boxes and not (self._taken or self._extract):
            self._recorder.warn(_NOTHING_FOUND.format(step=self._step))

    def close(self) -> None:
        self._observer.close()
        self._backgrounds.close()

    def _shapes_of(self, found: Detections) -> list[ShapeKind]:
        """Beside boxes, a step's masks count if the module scores them, and poses on request."""
        wanted = {BOXES, self._recorder.options.shape, MASKS if self._wants_masks else None}
        targets = None if self._has_truth() else found.targets
        present = shapes_in([*found.predictions, *(targets or ())])
        return [each for each in present if each in wanted] or present or [BOXES]

    def _take(self, offered: Mapping[ShapeKind, Detections], taken: set[ShapeKind]) -> None:
        """Add the kinds of shape that are not among those `taken` yet."""
        for shape in self._recorder.options.chosen(offered):
            if shape not in offered:
                self._saw_other_shapes |= bool(offered)
            elif shape not in taken:
                taken.add(shape)
                self._taken.add(shape)
                self._scored[self._split(), shape] += len(offered[shape].predictions)
                with self._recorder.guard(shape.name, split=self._split()):
                    self._add(offered[shape], shape)

    def _add(self, detections: Detections, shape: ShapeKind) -> None:
        if self._pixels.cannot_convert_yet(detections, shape):
            self._waiting.append((self._split(), detections.without_masks(), shape))
            return
        converted = self._pixels.convert(detections, shape)
        if self._pixels.lacks_sizes:
            self._recorder.warn(
                "The targets' boxes are fractions of the image, so the values by size are wrong. "
                "Give pixels, or give each target an orig_size of height and width."
            )
        if not shape.is_raster:
            self._add_waiting()
        self._recorder.update(self._split(), *converted, iou_types=shape.name, images=self._images)

    def _add_waiting(self) -> None:
        """The batches of background images that came before any object."""
        waiting, self._waiting = self._waiting, []
        for split, detections, shape in waiting:
            with self._recorder.guard(shape.name, split=split):
                converted = self._pixels.convert(detections, shape)
                self._recorder.update(split, *converted, iou_types=[shape.name])

    def _split(self) -> str:
        return f"{self._stage}_{self._loader}" if self._loader else self._stage

    def _has_truth(self) -> bool:
        return self._recorder.options.has_truth(self._split())


def _checked(pair: Any) -> tuple[PerImage, PerImage | None]:
    if not isinstance(pair, Sequence) or len(pair) != 2 or isinstance(pair[0], Mapping):
        raise InputError(f"extract returned {quote(pair)}. Return (predictions, targets).")
    return as_dicts(pair[0], "predictions"), pair[1] and as_dicts(pair[1], "targets")
