"""What every integration does with its framework's batches: collect, gather, score, log."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ..api.distributed import gather, in_sampler_order, rank
from ..api.evaluator import BatchScorer
from ..api.result import Result
from ..data.batch import Batch, PerImage, read_batch
from ..data.ids import Id
from ..data.joining import ClassMap
from ..data.truth import ClassNames, Truth, names_by_id
from ..errors import InputError
from ..tracking.address import Address, current_address, without_credentials
from ..tracking.logbook import Logbook
from ..tracking.logging import finish_logbook, logbook_for
from .checkpoints import Checkpoints, Evaluated
from .registration import register_checkpoint
from .settings import Settings
from .weights import Weights

_logger = logging.getLogger(__name__)
_LOSSES = {"segm": "That evaluation's masks are", "keypoints": "That evaluation's poses are"}


class _Series(NamedTuple):
    """What is scored as one: a split's shapes of one type."""

    prefix: str
    iou_type: str


class Recorder:
    """Follows one job, from its first evaluation to `finish`. Only `check_gate` raises.

    Attributes:
        class_names: For the integration to set, from the model or the data set.
        keypoint_sigmas: Likewise. None stands for COCO's.
        checkpoints: For the integration to tell when the best checkpoint is saved.
        own_run_id: The run of our own that `finish` has ended. As a `run_id`, it is continued.
    """

    def __init__(self, framework: str, settings: Settings) -> None:
        self.framework, self.settings = framework, settings
        self.class_names: ClassNames | None = None
        self.keypoint_sigmas: Sequence[float] | None = None
        self.own_run_id: str | None = None
        self.checkpoints = Checkpoints()
        self._batches: dict[_Series, list[Batch]] = defaultdict(list)
        self._spoilt: set[str | None] = set()
        self._gate_is_checked = False
        self._addresses: set[Address] = set()
        self._said: set[str] = set()

    def say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._say(message)

    @contextmanager
    def guard(self, iou_type: str | None = None) -> Iterator[None]:
        """Say what went wrong, once, and let training go on.

        The evaluation under way is then not logged, because a part of it would mislead.
        With an `iou_type`, the other types still are.
        """
        try:
            yield
        except Exception as error:
            self._spoilt.add(iou_type)
            loss = _LOSSES.get(iou_type or "", "That evaluation is")
            kind = f"{type(error).__name__} {loss}"
            if kind not in self._said:
                self._said.add(kind)
                cause = str(error) if isinstance(error, InputError) else repr(error)
                self.say_once(f"{without_credentials(cause, '')} {loss} not logged.")

    def check_gate(self, class_names: ClassNames | None) -> None:
        """Before training: refuse a class in the gate that the model does not have."""
        gate, settings = self.settings.gate, self.settings
        if gate and class_names and not (settings.truths or settings.class_names):
            gate.check_keys(settings.protocol_of(gate), names_by_id(class_names).values())

    def begin_evaluation(self) -> None:
        self._batches.clear()
        self._spoilt.clear()

    def update(
        self,
        split: str,
        predictions: PerImage,
        targets: PerImage | None,
        box_format: str = "xyxy",
        *,
        iou_type: str = "bbox",
    ) -> None:
        """Add a batch of `split`, such as `val` or `test`, as for `Evaluator.update`."""
        with self.guard(iou_type):
            prefix = self.settings.prefix_of(split)
            has_truth = prefix in self.settings.truths
            if targets is None and not has_truth:
                raise InputError(f"{split} has no targets, and autolog has no truth= for it.")
            if batch := read_batch(
                predictions, targets, box_format, [iou_type], keep_objects=not has_truth
            ):
                self._batches[_Series(prefix, iou_type)].append(batch)

    def end_evaluation(
        self,
        step: int | None,
        *,
        run_id: str | None = None,
        tracking_uri: str | None = None,
        weights: Weights | None = None,
        shown: bool = True,
    ) -> None:
        """Score what all ranks have collected, and log it on rank 0. Every rank must call it.

        Without the framework's `run_id`, it goes to the active run, or else to one of our own.
        With `weights`, it can be a checkpoint's. One that is not `shown` adds no point to the run.
        """
        with self.guard():
            for series, shards in self._gather().items():
                with self.guard(series.iou_type):
                    result = self._scorer(series).score(in_sampler_order(shards, None))
                    logbook = self._logbook(run_id, tracking_uri)
                    options = self.settings.log_options
                    entry = logbook.add(result, series.prefix, step, options, shown=shown)
                    self._warn_of_unknown_keys(entry.prefix, result)
                    self._warn_of_unknown_classes(result, shards)
                    if weights is not None:
                        self.checkpoints.evaluated(Evaluated(entry, logbook, weights))
                    if self.settings.synchronous:
                        logbook.flush()
        self.begin_evaluation()

    def end_training(self, best: str | None, *, leave_out: Sequence[str] = ()) -> None:
        """Finish a training that has ended well, and take its `best` checkpoint through the gate.

        Args:
            leave_out: Patterns of the files in that folder that are no part of the model.
        """
        checkpoints, gate = self.checkpoints, self.settings.gate
        checkpoints.settle(best)
        self.finish()
        if gate is None or rank() != 0:
            return
        evaluation = checkpoints.evaluation(gate.prefix)
        if isinstance(evaluation, str):
            self._say(f"Nothing is registered, because {evaluation}.")
        elif problem := register_checkpoint(gate, evaluation, str(best), leave_out):
            self._say(problem)

    def finish(self, *, failed: bool = False) -> None:
        """Add what is logged once per run, and end the run if it is ours."""
        checkpoints, self.checkpoints = self.checkpoints, Checkpoints()
        with self.guard():
            if self.settings.log_options.evidence or self.settings.gate:
                checkpoints.keep_evidence()
            while self._addresses:
                logbook = finish_logbook(self._addresses.pop(), "FAILED" if failed else "FINISHED")
                if logbook is not None and logbook.ends_run:
                    self.own_run_id = logbook.courier.address.run_id

    def _say(self, message: str) -> None:
        _logger.warning("mlflow-detmetrics, in %s: %s", self.framework, message)

    def _warn_of_unknown_keys(self, prefix: str, result: Result) -> None:
        gate = self.settings.gate
        if gate and gate.prefix == prefix and not self._gate_is_checked:
            self._gate_is_checked = True
            try:
                gate.check_keys(result.protocol, result.per_class, result.truth.images)
            except InputError as error:
                self._say(f"{error} Training goes on, but this gate cannot register its model.")

    def _warn_of_unknown_classes(self, result: Result, shards: list[list[Batch]]) -> None:
        has_detections = any(any(batch.detections.counts) for shard in shards for batch in shard)
        if has_detections and not len(result.predictions):
            self.say_once("No predicted class is among the truth's, so mAP is 0. Pass class_map.")

    def _logbook(self, run_id: str | None, tracking_uri: str | None) -> Logbook:
        address = current_address(self.settings.run_id or run_id, tracking_uri=tracking_uri)
        self._addresses.add(address)
        logbook = logbook_for(address)
        logbook.ends_run |= address.run_id == self.own_run_id
        return logbook

    def _gather(self) -> dict[_Series, list[list[Batch]]]:
        """On rank 0, each rank's batches of every series that no rank had trouble with."""
        shares = gather((dict(self._batches), self._spoilt))
        spoilt = {iou_type for _, types in shares for iou_type in types}
        if rank() != 0 or None in spoilt:
            return {}
        sound = (each for batches, _ in shares for each in batches if each.iou_type not in spoilt)
        return {each: [batches.get(each, []) for batches, _ in shares] for each in sound}

    def _scorer(self, series: _Series) -> BatchScorer:
        truth = self.settings.truths.get(series.prefix)
        names = self.settings.class_names or names_by_id(self.class_names)
        class_map = self.settings.class_map
        return BatchScorer(
            protocol=self.settings.protocol(series.iou_type, self.keypoint_sigmas),
            truth=truth,
            class_names=names,
            class_map=_map_by_name(names, truth) if class_map is None else class_map,
            origin=f"the data loader's targets ({self.framework})",
        )


def _map_by_name(names: dict[Id, str], truth: Truth | None) -> ClassMap | None:
    """The model's ids to the truth's, if the model has a name for each class that has objects."""
    if truth is None:
        return None
    ids = dict(zip(truth.classes.labels, truth.classes.ids, strict=True))
    needed = {truth.classes.labels[label] for label in set(truth.label.tolist())}
    if not needed or not needed <= set(names.values()):
        return None
    return {key: ids[name] for key, name in names.items() if name in ids}
