"""Scores a training's batches, by the user's options first and then by the framework's."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy

from ..inputs.batches.naming import Naming
from ..inputs.batches.sampling import Sampling, Shares
from ..inputs.files.names import read_names
from ..inputs.joining.class_names import ClassNames
from ..scoring.batch_scorer import BatchScorer
from ..scoring.result import Result
from .coco_truth import CocoTruth
from .collected import Series
from .options import AutologOptions


class SeriesScorer:
    """`truths` are the framework's own, by prefix."""

    def __init__(
        self, framework: str, options: AutologOptions, warn: Callable[[str], None]
    ) -> None:
        self._framework, self._options = framework, options
        self._naming = Naming(warn, is_fixed=isinstance(options.class_names, Mapping))
        self.truths: dict[str, CocoTruth] = {}

    def without_truths(self) -> "SeriesScorer":
        other = copy(self)
        other.truths = {}
        return other

    def score(
        self,
        series: Series,
        shares: Shares,
        *,
        sampling: Sampling,
        left_out: int,
        class_names: ClassNames | None,
        keypoint_sigmas: Sequence[float] | None,
    ) -> Result:
        options, truth = self._options, self._options.truths.get(series.prefix)
        names, class_map = options.class_names or read_names(class_names), options.class_map
        if own := self.truths.get(series.prefix):
            names = names or own.class_names
            if truth is None:
                truth = own.read(shares, f"{self._framework}'s truth")
                class_map = class_map or {key: key for key in truth.classes.ids}
        scorer = BatchScorer(
            protocol=options.protocol(series.shape, keypoint_sigmas),
            truth=truth,
            class_names=names,
            class_map=class_map,
            origin=f"the data loader's targets ({self._framework})",
            left_out=left_out,
        )
        size, turns = sampling
        sampling = Sampling(options.sizes.get(series.prefix) or size, turns)
        return scorer.score(shares, sampling, self._naming)
