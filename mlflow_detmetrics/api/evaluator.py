"""Scores a validation loop, batch by batch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..analysis.numbering import refuse_shifted_numbering
from ..data.batch import Batch, PerImage, read_batch
from ..data.boxes import check_box_format
from ..data.catalog import ClassInfo
from ..data.epoch import Epoch, join_batches
from ..data.ids import Id, distinct_ids
from ..data.joining import ClassMap
from ..data.truth import Truth, build_truth
from ..engine.protocol import Protocol
from ..engine.settings import differing_options, make_protocol
from ..errors import InputError, check_argument, counted
from ..formats.names import NamesSource, read_names
from .distributed import gather, in_sampler_order, rank
from .reading import join_predictions, read_truth
from .result import Result


@dataclass(frozen=True, kw_only=True)
class BatchScorer:
    """How to turn an epoch's batches into a result."""

    protocol: Protocol
    truth: Truth | None
    class_names: dict[Id, str]
    class_map: ClassMap | None
    origin: str = "the data loader's targets"

    def score(self, batches: Sequence[Batch]) -> Result:
        if not batches:
            raise InputError("There is nothing to compute: update has been given no images.")
        epoch = join_batches(batches, self.origin)
        truth = self._truth_of(epoch) if self.truth is None else self.truth
        notes = epoch.notes
        if (unseen := len(truth.images) - len(epoch.images)) > 0:
            notes.append(f"{counted(unseen, 'image')} of the truth never came, and count as empty.")
        predictions = join_predictions(epoch.detections, truth, self.class_map)
        return Result(
            truth,
            replace(
                predictions, notes=(*notes, *predictions.notes), box_format=batches[0].box_format
            ),
            self.protocol,
        )

    def _truth_of(self, epoch: Epoch) -> Truth:
        assert epoch.objects is not None
        if self.class_names or self.class_map is not None:
            return build_truth(epoch.objects, self.class_names)
        # With no list of classes, a class that is only predicted is a class too.
        labelled = distinct_ids(epoch.objects.class_ids)
        ids = {*labelled, *distinct_ids(epoch.detections.class_ids)}
        if len(ids) > len(labelled):
            refuse_shifted_numbering(epoch.detections, build_truth(epoch.objects))
        return build_truth(replace(epoch.objects, classes=list(map(ClassInfo, ids))))


class Evaluator:
    """Collects predictions batch by batch, and scores them.

    Args:
        truth: Anything that `read_truth` takes. Predictions then carry an `image_id` or a
            `file_name`, and `update` needs no targets.
        class_names: Names by label, as for `read_truth`.
        box_format: Of predictions and targets, in the original image's pixels.
        class_map: As for `read_predictions`.
        distributed: Under `torch.distributed`, `compute` gathers from all ranks, and all must call
            it. Pass False where one rank evaluates alone.
        dataset_size: Tells a sampler's padding exactly, where images have no ids.
        options: Those of `evaluate`.

    Example:
        >>> target = {"boxes": [[10, 10, 50, 50]], "labels": [0]}
        >>> evaluator = Evaluator(class_names=["cat"])
        >>> evaluator.update([{**target, "scores": [0.9]}], [target])
        >>> evaluator.compute().per_class["cat"]["AP"]
        1.0
    """

    def __init__(
        self,
        truth: Any = None,
        *,
        class_names: NamesSource | None = None,
        box_format: str = "xyxy",
        class_map: ClassMap | None = None,
        distributed: bool = True,
        dataset_size: int | None = None,
        **options: Any,
    ) -> None:
        check_box_format(box_format)
        names = None if isinstance(truth, Truth) else class_names
        self._scorer = BatchScorer(
            protocol=make_protocol(**options),
            truth=None if truth is None else read_truth(truth, class_names=names),
            class_names=read_names(class_names),
            class_map=class_map,
        )
        self._box_format, self._dataset_size = box_format, dataset_size
        self._distributed = distributed
        self.reset()

    def update(self, predictions: PerImage, targets: PerImage | None = None) -> None:
        """Add a batch: two lists with one dict per image. What is kept is copied.

        The dicts have `boxes` and `labels`, and predictions also `scores`. Optional keys are
        `image_id`, `file_name`, and for targets `iscrowd`, `area`, `difficult` and `fields`. Other
        IoU types take `masks` `(N, H, W)` or `keypoints` `(N, K, 3)`, and can do without `boxes`.
        Values are lists, arrays, or tensors of any type on any device.
        """
        has_truth = self._scorer.truth is not None
        if targets is None and not has_truth:
            raise InputError("update needs the targets too, unless the Evaluator is given truth=.")
        layout = self._box_format, [self._scorer.protocol.iou_type]
        if batch := read_batch(predictions, targets, *layout, keep_objects=not has_truth):
            self._batches.append(batch)

    def merge(self, other: "Evaluator") -> "Evaluator":
        """Add what `other` has collected, after our own, and return this evaluator.

        Merging takes the place of gathering: `compute` then involves no other process.
        """
        check_argument("other", other, Evaluator, made_by="Evaluator(...)")
        differences = list(differing_options(self._scorer.protocol, other._scorer.protocol))
        if self._truth_identity() != other._truth_identity():
            differences.append("truth, class_names or class_map")
        if differences:
            raise InputError(
                f"Evaluators that differ in {', '.join(differences)} cannot be merged."
            )
        self._batches += other._batches
        self._merged = True
        return self

    def compute(self) -> Result:
        """Score everything since the last `reset`. An `image_id` that is repeated counts once."""
        if self._merged or not self._distributed:
            return self._scorer.score(self._batches)
        batches = in_sampler_order(gather(self._batches), self._dataset_size)
        result = self._scorer.score(batches)
        result.is_replica = rank() != 0
        return result

    def reset(self) -> None:
        """Forget all batches, for the next epoch."""
        self._batches: list[Batch] = []
        self._merged = False

    def _truth_identity(self) -> tuple[object, ...]:
        truth = self._scorer.truth
        fingerprint = None if truth is None else truth.fingerprint
        return fingerprint, self._scorer.class_names, repr(self._scorer.class_map)
