"""What every integration does with its framework's batches: collect, gather, score, log."""

import logging
import traceback
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from ..api.batch_scorer import BatchScorer
from ..api.distributed import gather, rank
from ..api.result import Result
from ..data.batch import read_batch
from ..data.class_names import ClassNames, names_by_id
from ..data.per_image import PerImage
from ..data.sampling import Sampling, Shares, Turns
from ..errors import InputError
from ..tracking.address import Address, current_address, without_credentials
from ..tracking.open_runs import open_runs
from ..tracking.run_logger import RunLogger
from .checkpoints import Checkpoints, Evaluated
from .collected import Collected, Series, sound_series
from .naming import Naming
from .registration import register_checkpoint
from .settings import Settings
from .weights import Weights

_logger = logging.getLogger(__name__)
_LOSSES = {"segm": "That evaluation's masks are", "keypoints": "That evaluation's poses are"}


class Recorder:
    """Follows one job, from its first evaluation to `finish`. Only `check_gate` raises.

    Attributes:
        class_names: For the integration to set, from the model or the data set.
        keypoint_sigmas: Likewise. None stands for COCO's.
        is_distributed: Likewise. False for a job that one rank of a process group does alone.
        find_run: Likewise, if the framework's run is not the active one.
        checkpoints: For the integration to tell when the best checkpoint is saved.
        own_run_id: The run of our own that `finish` has ended, and later evaluations continue.
    """

    def __init__(self, framework: str, settings: Settings) -> None:
        self.framework, self.settings = framework, settings
        self.class_names: ClassNames | None = None
        self.keypoint_sigmas: Sequence[float] | None = None
        self.is_distributed = True
        self.own_run_id: str | None = None
        self.find_run: Callable[[], Address | None] = current_address
        self.checkpoints = self._new_checkpoints()
        self._collected = Collected()
        self._naming = Naming(self.say_once)
        self._gate_is_checked = False
        self._loggers: set[RunLogger] = set()
        self._said: set[Hashable] = set()

    def say_once(self, message: str, *, topic: Hashable = None) -> None:
        """Warn, unless that message, or any on that `topic`, has been given."""
        if (topic := topic or message) not in self._said:
            self._said.add(topic)
            self._say(message)

    @contextmanager
    def guard(self, iou_type: str | None = None, *, split: str | None = None) -> Iterator[None]:
        """Say what went wrong, once, and let training go on.

        The evaluation under way is then not logged, because a part of it would mislead.
        With an `iou_type` or a `split`, the other types or splits still are.
        """
        try:
            yield
        except Exception as error:
            self._collected.spoil(split and self.settings.prefix_of(split), iou_type)
            loss = _LOSSES.get(iou_type or "", "That evaluation is")
            cause = str(error) if isinstance(error, InputError) else repr(error)
            # One fault has other words in each batch, but is raised at one place.
            *_, (frame, line) = traceback.walk_tb(error.__traceback__)
            message = f"{without_credentials(cause, '')} {loss} not logged."
            self.say_once(message, topic=(frame.f_code, line, loss))

    def check_gate(self, class_names: ClassNames | None) -> None:
        """Before training: refuse a class in the gate that the model does not have."""
        gate, settings = self.settings.gate, self.settings
        if gate and class_names and not (settings.truths or settings.class_names):
            gate.check_keys(settings.protocol_of(gate), names_by_id(class_names).values())

    def begin_evaluation(self) -> None:
        self._collected = Collected()

    def set_sampling(self, split: str, dataset_size: int | None, turns: Turns = "images") -> None:
        """Say how this evaluation deals `split` out to the ranks, which shows the padding."""
        self._collected.sampling[self.settings.prefix_of(split)] = Sampling(dataset_size, turns)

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
        with self.guard(iou_type, split=split):
            prefix, has_truth = self.settings.prefix_of(split), self.settings.has_truth(split)
            if targets is None and not has_truth:
                raise InputError(f"{split} has no targets, and autolog has no truth= for it.")
            if batch := read_batch(
                predictions, targets, box_format, [iou_type], has_truth=has_truth
            ):
                self._collected.batches[Series(prefix, iou_type)].append(batch)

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
            shares = gather(self._collected) if self.is_distributed else [self._collected]
            for series, shards in sound_series(shares if self._is_first_rank() else []).items():
                with self.guard(series.iou_type):
                    result = self._score(series, shards)
                    options, address = (
                        self.settings.log_options,
                        self._address(run_id, tracking_uri),
                    )
                    with open_runs.logger(address) as logger:
                        self._loggers.add(logger)
                        logger.ends_run |= address.run_id == self.own_run_id
                        entry = logger.entry(result, series.prefix, step, options)
                        if shown:
                            logger.add(entry, options)
                    self._warn_of_unknown_keys(entry.prefix, result)
                    if weights is not None:
                        evaluation = Evaluated(entry, logger, weights)
                        self.checkpoints.evaluated(evaluation, is_definitive=not shown)
                    if self.settings.synchronous:
                        logger.flush(briefly=True)
        self.begin_evaluation()

    def end_training(self, best: str | None, *, leave_out: Sequence[str] = ()) -> None:
        """Finish a training that has ended well, and take its `best` checkpoint through the gate.

        Args:
            leave_out: Patterns of the files in that folder that are no part of the model.
        """
        checkpoints, gate = self.checkpoints, self.settings.gate
        checkpoints.settle(best)
        self.finish()
        if gate is None or not self._is_first_rank():
            return
        evaluation = checkpoints.evaluation(gate.prefix)
        if isinstance(evaluation, str):
            self._say(f"Nothing is registered, because {evaluation}.")
        elif problem := register_checkpoint(gate, evaluation, str(best), leave_out):
            self._say(problem)

    def finish(self, *, failed: bool = False) -> None:
        """Add what is logged once per run, and end the run if it is ours."""
        used, self._loggers, self.checkpoints = self._loggers, set(), self._new_checkpoints()
        with self.guard():
            ids = {logger.address.run_id for logger in used}
            reopened = (each for each in open_runs.all() if each.address.run_id in ids - {None})
            open_runs.finish({*used, *reopened}, "FAILED" if failed else "FINISHED")
            for logger in used:
                if logger.ends_run:
                    self.own_run_id = logger.address.run_id

    def _new_checkpoints(self) -> Checkpoints:
        evidence = self.settings.log_options.evidence or bool(self.settings.gate)
        return Checkpoints(evidence=evidence, forget_all=self._forget_checkpoints)

    def _forget_checkpoints(self) -> None:
        with self.guard():
            found = self.find_run() if self._is_first_rank() else None
            address = self._address(found.run_id, found.tracking_uri) if found else None
            if address and address.run_id:
                with open_runs.logger(address) as logger:
                    self._loggers.add(logger)
                    logger.forget_checkpoint()

    def _is_first_rank(self) -> bool:
        return not self.is_distributed or rank() == 0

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

    def _score(self, series: Series, shards: Shares) -> Result:
        scorer = BatchScorer(
            protocol=self.settings.protocol(series.iou_type, self.keypoint_sigmas),
            truth=self.settings.truths.get(series.prefix),
            class_names=self.settings.class_names or self.class_names,
            class_map=self.settings.class_map,
            origin=f"the data loader's targets ({self.framework})",
        )
        size, turns = self._collected.sampling.get(series.prefix, Sampling())
        size = self.settings.dataset_sizes.get(series.prefix) or size
        epoch = scorer.join(shards, Sampling(size, turns))
        if not isinstance(self.settings.class_names, Mapping):  # The user's own ids stand.
            scorer = self._naming.fitted(scorer, epoch)
        result = scorer.score(epoch)
        if not len(result.predictions) and len(epoch.detections.boxes):
            self.say_once("No predicted class is among the truth's, so mAP is 0. Pass class_map.")
        return result

    def _address(self, run_id: str | None, tracking_uri: str | None) -> Address:
        address = current_address(self.settings.run_id or run_id, tracking_uri=tracking_uri)
        return (
            address
            if address.run_id
            else current_address(self.own_run_id, tracking_uri=tracking_uri)
        )
