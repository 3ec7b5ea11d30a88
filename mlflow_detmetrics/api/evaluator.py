"""Scores a validation loop, batch by batch."""

from typing import Any

from ..data.batch import read_batch
from ..data.boxes import check_box_format
from ..data.class_names import names_by_id
from ..data.rows import Batch
from ..data.sampling import Sampling, check_dataset_size
from ..data.truth import Truth
from ..engine.settings import differing_options, make_protocol
from ..errors import InputError, check_argument
from ..formats.names import ClassMapSource, NamesSource, read_class_map, read_names
from .batch_scorer import BatchScorer
from .distributed import gather, rank
from .reading import read_truth
from .result import Result


class Evaluator:
    """Collects predictions batch by batch, and scores them.

    Args:
        truth: Anything that `read_truth` takes. Predictions then carry an `image_id` or a
            `file_name`, and `update` needs no targets.
        class_names: Names by label, as for `read_truth`.
        box_format: Of predictions and targets that state none, in the original image's pixels.
        class_map: As for `read_predictions`.
        distributed: Under `torch.distributed`, `compute` gathers from all ranks, and all must call
            it. Pass False where one rank evaluates alone.
        dataset_size: `len(dataset)`. It tells a sampler's padding, where images have no ids.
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
        class_map: ClassMapSource | None = None,
        distributed: bool = True,
        dataset_size: int | None = None,
        **options: Any,
    ) -> None:
        check_box_format(box_format)
        check_dataset_size(dataset_size)
        names = None if isinstance(truth, Truth) else class_names
        self._scorer = BatchScorer(
            protocol=make_protocol(**options),
            truth=None if truth is None else read_truth(truth, class_names=names),
            class_names=read_names(class_names) if truth is None else None,
            class_map=read_class_map(class_map),
        )
        self._box_format, self._dataset_size = box_format, dataset_size
        self._distributed = distributed
        self.reset()

    def update(self, predictions: Any, targets: Any = None) -> None:
        """Add a batch: two lists with one dict per image. What is kept is copied.

        The dicts have `boxes` and `labels`, and predictions also `scores`. Optional keys are
        `image_id`, `file_name`, and for targets `iscrowd`, `area`, `difficult` and `fields`. Other
        IoU types take `masks` `(N, H, W)` or `keypoints` `(N, K, 3)`, and can do without `boxes`.
        Values are lists, arrays, or tensors of any type on any device.

        Ultralytics' `Results` and supervision's `Detections` can take the place of a dict.
        """
        has_truth = self._scorer.truth is not None
        if targets is None and not has_truth:
            raise InputError("update needs the targets too, unless the Evaluator is given truth=.")
        layout = self._box_format, [self._scorer.protocol.iou_type]
        if batch := read_batch(predictions, targets, *layout, has_truth=has_truth):
            self._shards[-1].append(batch)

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
        self._shards += [list(shard) for shard in other._shards]
        self._dataset_size = self._dataset_size or other._dataset_size
        return self

    def compute(self) -> Result:
        """Score everything since the last `reset`. An image that is repeated counts once."""
        if len(self._shards) > 1 or not self._distributed:
            shards = list(filter(None, self._shards))
            return self._scorer.score(
                self._scorer.join(shards, Sampling(self._dataset_size, "shards"))
            )
        epoch = self._scorer.join(gather(self._shards[0]), Sampling(self._dataset_size))
        result = self._scorer.score(epoch)
        result.is_replica = rank() != 0
        return result

    def reset(self) -> None:
        """Forget all batches, for the next epoch."""
        self._shards: list[list[Batch]] = [[]]  # Our own, then those that were merged.

    def _truth_identity(self) -> tuple[object, ...]:
        truth = self._scorer.truth
        fingerprint = None if truth is None else truth.fingerprint
        return fingerprint, names_by_id(self._scorer.class_names), repr(self._scorer.class_map)
