"""Scores a validation loop, batch by batch."""

from collections.abc import Sequence
from typing import Any

from ..arguments import arguments_for, checks_arguments
from ..data import Truth
from ..engine.options import AreaRanges, differing_options, make_protocol
from ..errors import InputError, quote
from ..inputs.batches.distributed import gather, rank
from ..inputs.batches.reading import read_batch
from ..inputs.batches.rotated import check_any_format
from ..inputs.batches.rows import Batch
from ..inputs.batches.sampling import Sampling, check_dataset_size
from ..inputs.files.names import ClassMapSource, NamesSource, read_class_map, read_names
from ..inputs.joining.class_names import names_by_id
from ..inputs.reading import read_truth
from .batch_scorer import BatchScorer
from .result import Result


@checks_arguments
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
        iou_type, protocol, iou_thresholds, max_detections, area_ranges, keypoint_sigmas: As for
            `evaluate`.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> target = {"boxes": [[10, 10, 50, 50]], "labels": [0]}
        >>> evaluator = dm.Evaluator(class_names=["cat"])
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
        iou_type: str = "bbox",
        protocol: str = "coco",
        iou_thresholds: float | Sequence[float] | None = None,
        max_detections: int | Sequence[int] | None = None,
        area_ranges: AreaRanges | None = None,
        keypoint_sigmas: Sequence[float] | None = None,
    ) -> None:
        check_any_format(box_format)
        check_dataset_size(dataset_size)
        names = None if isinstance(truth, Truth) else class_names
        self._scorer = BatchScorer(
            protocol=make_protocol(**arguments_for(make_protocol, locals())),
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
        IoU types take `masks` `(N, H, W)`, `keypoints` `(N, K, 3)` or `obb`, and can do without
        `boxes`. `obb` is `(N, 5)` centre x, centre y, width, height and radians clockwise, or
        `(N, 4, 2)` corners. Values are lists, arrays, or tensors of any type on any device.

        Ultralytics' `Results` and supervision's `Detections` can take the place of a dict.
        """
        shape, has_truth = self._scorer.protocol.shape, self._scorer.truth is not None
        if batch := read_batch(predictions, targets, shape, self._box_format, has_truth=has_truth):
            self._shards[-1].append(batch)

    def merge(self, other: "Evaluator") -> "Evaluator":
        """Add what `other` has collected, after our own, and return this evaluator.

        Merging takes the place of gathering: `compute` then involves no other process.
        """
        if not isinstance(other, Evaluator):
            raise InputError(f"other is {quote(other)}. Give what Evaluator(...) returns.")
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
        """Return the `Result` of the batches since `reset`. A repeated image counts once."""
        if len(self._shards) > 1 or not self._distributed:
            shards = list(filter(None, self._shards))
            return self._scorer.score(shards, Sampling(self._dataset_size, "shards"))
        result = self._scorer.score(gather(self._shards[0]), Sampling(self._dataset_size))
        result.is_replica = rank() != 0
        return result

    def reset(self) -> None:
        """Forget all batches, for the next epoch."""
        self._shards: list[list[Batch]] = [[]]  # Our own, then those that were merged.

    def _truth_identity(self) -> tuple[object, ...]:
        truth = self._scorer.truth
        fingerprint = None if truth is None else truth.fingerprint
        return fingerprint, names_by_id(self._scorer.class_names), repr(self._scorer.class_map)
