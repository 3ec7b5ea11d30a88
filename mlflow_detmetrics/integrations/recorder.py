"""Follows one training: collects its batches, gathers, scores, logs and registers."""

import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import wraps
from typing import Any, Literal, cast

from ..arguments import Public, checks_arguments
from ..errors import InputError, quote
from ..gate.entry import Offer
from ..inputs.batches.distributed import gather, rank
from ..inputs.batches.reading import read_batch
from ..inputs.batches.sampling import Sampling, check_dataset_size
from ..inputs.batches.snapshots import Camera
from ..inputs.joining.class_names import ClassNames, names_by_id
from ..scoring.data_notes import cap_note
from ..scoring.result import Result
from ..serving.flavors import FlavorSource, read_flavor
from ..shapes import SHAPE_KINDS, ShapeKind, shape_kind
from .alerts import Alerts
from .checkpoints import Checkpoints, Evaluated
from .coco_truth import CocoTruth
from .collected import Collected, Series, sound_series
from .job_runs import JobRuns
from .options import AutologOptions
from .photos import photographed, with_photos
from .registration import register_checkpoint
from .series_scorer import SeriesScorer
from .weights import Weights
from .witness import saw_evaluation


def _never_raises(method: Public) -> Public:
    """An error in `method`, or in its arguments, is a warning."""
    checked = checks_arguments(method)

    @wraps(method)
    def guarded(recorder: "Recorder", *arguments: Any, **options: Any) -> None:
        with recorder.guard():
            checked(recorder, *arguments, **options)

    return cast(Public, guarded)


@checks_arguments
class Recorder:
    """Logs the evaluations of one training, and takes its best checkpoint through the gate.

    What goes wrong in it is a warning, and training goes on: only `check_gate` raises. Under
    `torch.distributed`, every rank has one, and rank 0 logs. As a context manager it calls
    `finish`, which fails a run of its own if the block raises.

    Args:
        framework: Names the job in messages and tags.
        options: What to score against, how, and what to log. By default, `autolog`'s defaults.

    Attributes:
        class_names: Set it from the model or the data set. The user's own come first.
        keypoint_sigmas: Likewise. None stands for COCO's.
        photos: Set it to the folder of an evaluation's images, for the gate and `embed_photos`.
        is_distributed: Set it to False for a job that one rank of a process group does alone.
        find_run: Set it to a function that returns the framework's run id and tracking URI, if
            that run is not the active one. Either may be None.
        keys_of_others: Set it to the metric keys that the framework logs to that run. If one is
            also ours, our keys begin with `detmetrics/`.
        metrics: Those of the latest evaluation, by key, on every rank. Empty if it has failed.
        has_evaluated: Whether that evaluation had any batches, sound or not.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> target = {"boxes": [[10, 10, 50, 50]], "labels": [0]}
        >>> options = dm.AutologOptions(class_names=["cat"], register=dm.Gate("cats"))
        >>> with dm.Recorder("my loop", options) as recorder:
        ...     recorder.update("val", [{**target, "scores": [0.9]}], [target])
        ...     recorder.end_evaluation(step=0, weights=dm.Weights(0))
        ...     with open("best.pt", "w") as file:
        ...         print("simulated weights", file=file)
        ...     recorder.saved_best("best.pt", dm.Weights(0))
        ...     recorder.end_training("best.pt")
    """

    def __init__(self, framework: str, options: AutologOptions | None = None) -> None:
        self.framework, self.options = framework, options or AutologOptions()
        self.class_names: ClassNames | None = None
        self.keypoint_sigmas: Sequence[float] | None = None
        self.photos: str | os.PathLike[str] | None = None
        self.is_distributed = True
        self.find_run: Callable[[], tuple[str | None, str | None]] = _the_active_run
        self.keys_of_others: set[str] = set()
        self.metrics: dict[str, float] = {}
        self.has_evaluated = False
        self._alerts, self._runs = Alerts(framework), JobRuns(self.options.log.run_id)
        self._scorer = SeriesScorer(framework, self.options, self.warn)
        self._checkpoints, self._collected = self._new_checkpoints(), Collected()
        self._predicted: set[ShapeKind] = set()
        self._gate_is_checked = self._has_ended = False

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self.options.gate and not (error or self._has_ended):
            self._alerts.say(
                "Nothing is registered, because the `with` block did not call end_training."
            )
        self.finish(failed=error is not None)

    @contextmanager
    def job(self, *, is_training: bool, best: Callable[[], str | None]) -> Iterator[None]:
        """A block around a framework's whole job, at whose end `best` names the best checkpoint."""
        try:
            yield
        except BaseException:
            self.finish(failed=True)
            raise
        self.end_training(best()) if is_training else self.finish()

    @property
    def own_run_id(self) -> str | None:
        """The run that it started because there was no other. Later evaluations continue it."""
        return self._runs.own_id

    @own_run_id.setter
    def own_run_id(self, run_id: str | None) -> None:
        self._runs.own_id = run_id

    @property
    def has_batches(self) -> bool:
        """Whether the evaluation under way has any."""
        return bool(self._collected.batches)

    def another(self) -> "Recorder":
        """One for an evaluation beside this one's. They share their runs and their warnings."""
        other = copy(self)
        other._collected, other._scorer = Collected(), self._scorer.without_truths()
        return other

    def adopt(self, other: "Recorder") -> None:
        """Take the batches and the truth of `other`, if this evaluation has no batches."""
        if not self.has_batches:
            self._collected.take(other._collected)
            self._scorer.truths |= other._scorer.truths
            self.keypoint_sigmas = self.keypoint_sigmas or other.keypoint_sigmas

    def check_gate(self, class_names: ClassNames | None) -> None:
        """Before training: raise `InputError` if the gate names a class that the model lacks."""
        gate, options = self.options.gate, self.options
        if gate and class_names and not (options.truths or options.class_names):
            gate.check_keys(options.protocol_of(gate), names_by_id(class_names).values())

    def begin_evaluation(self) -> None:
        """Forget the batches of an evaluation that was broken off."""
        self._collected = Collected()

    @_never_raises
    def set_sampling(
        self, split: str, dataset_size: int | None, turns: Literal["images", "batches"] = "images"
    ) -> None:
        """Say how this evaluation deals `split` out to the ranks, which shows the padding.

        Ranks take `turns` by `"images"` under `DistributedSampler`, and by `"batches"` under
        Accelerate.
        """
        check_dataset_size(dataset_size or None)
        if turns not in ("images", "batches"):
            raise InputError(f"turns is {quote(turns)}. Give 'images' or 'batches'.")
        self._collected.sampling[self.options.prefix_of(split)] = Sampling(dataset_size, turns)

    @_never_raises
    def set_truth(self, split: str, coco: Any, *, only_seen: bool = False) -> None:
        """Score `split` against the framework's own truth, unless the user has given one.

        Args:
            coco: A pycocotools `COCO`, or its `dataset`. Labels are then its category ids.
            only_seen: Leave out the images that no batch has.
        """
        truth = CocoTruth(getattr(coco, "dataset", coco), only_seen)
        self._scorer.truths[self.options.prefix_of(split)] = truth

    @_never_raises
    def leave_out(self, split: str, images: int) -> None:
        """Say that so many `images` of this evaluation cannot be scored. Its notes say so too."""
        self._collected.left_out[self.options.prefix_of(split)] += images

    @_never_raises
    def update(
        self,
        split: str,
        predictions: Any,
        targets: Any = None,
        box_format: str = "xyxy",
        *,
        iou_types: str | Sequence[str] = "bbox",
        images: Sequence[Any] | None = None,
    ) -> None:
        """Add a batch.

        Args:
            split: Such as `val` or `test`. Keys begin with it, and so must the gate's `prefix`.
            predictions, targets, box_format: As for `Evaluator`, in the original images' pixels.
            iou_types: What the model predicts: `bbox`, `segm`, `keypoints`, `obb` or a list of
                them. The user can choose one. Masks are logged under `val/segm`, and so on.
            images: The batch's own, as tensors, arrays or PIL images. With `embed_photos`, a few
                are logged at each step. A target's `size` crops off padding, and its `orig_size`
                is the frame of its boxes. Both are height and width.
        """
        prefix = self.options.prefix_of(split)
        has_truth = self.options.has_truth(split) or prefix in self._scorer.truths
        names = [iou_types] if isinstance(iou_types, str) else iou_types
        for shape in self.options.chosen(map(shape_kind, names)):
            self._predicted.add(shape)
            with self.guard(shape.name, split=split):
                batch = read_batch(predictions, targets, shape, box_format, has_truth=has_truth)
                series = Series(prefix, shape)
                if batch and images is not None and self.options.log.embed_photos:
                    camera = Camera(self.options.truths.get(prefix))
                    camera = self._collected.cameras.setdefault(series, camera)
                    framed = predictions if targets is None else targets
                    batch = photographed(batch, camera, images, framed, self._alerts)
                if batch:
                    self._collected.batches[series].append(batch)

    @_never_raises
    def end_evaluation(
        self, step: int | None = None, *, weights: Weights | None = None, shown: bool = True
    ) -> None:
        """Score what all ranks have collected, and log it. Every rank must call it.

        It goes to the framework's run, else to the active one, else to one of our own.

        Args:
            step: Its place in the run's charts. By default, after the highest.
            weights: Those that were evaluated. Without them, it cannot be a checkpoint's.
            shown: False adds no point to the charts, for a second look at saved weights.
        """
        self.metrics = {}
        with self.guard():
            shares = gather(self._collected) if self.is_distributed else [self._collected]
            self.has_evaluated = any(share.is_tried for share in shares)
            for series, batches in sound_series(shares if self._is_first_rank() else []).items():
                saw_evaluation()
                with self.guard(series.shape.name):
                    result = self._scorer.score(
                        series,
                        batches,
                        sampling=self._collected.sampling.get(series.prefix, Sampling()),
                        left_out=sum(share.left_out[series.prefix] for share in shares),
                        class_names=self.class_names,
                        keypoint_sigmas=self.keypoint_sigmas,
                    )
                    self._log(series.prefix, result, step, weights, shown)
        if self.is_distributed:
            self.metrics = gather(self.metrics)[0]
        self.begin_evaluation()

    @_never_raises
    def saved_best(
        self, path: str | os.PathLike[str], weights: Weights, *, may_change: bool = False
    ) -> None:
        """Say that `weights` have just been saved as the best, before or after their evaluation.

        Args:
            path: A file or a folder. If it changes afterwards, it is not registered.
            may_change: The framework goes on to write there, with the same weights.
        """
        self._checkpoints.saved_best(os.fspath(path), weights, may_change=may_change)

    @_never_raises
    def end_training(
        self,
        best: str | os.PathLike[str] | None,
        *,
        leave_out: Sequence[str] = (),
        flavor: FlavorSource | None = None,
        flavor_options: Mapping[str, Any] | None = None,
    ) -> None:
        """Finish a training that has ended well. With a gate, register it and print the decision.

        Args:
            best: The file or folder of the best checkpoint, if there is one.
            leave_out: Patterns of the files in that folder that are no part of the model.
            flavor, flavor_options: How the framework's checkpoints load, as for `register`. The
                user's flavor comes first.
        """
        checkpoints, gate = self._checkpoints, self.options.gate_for(self._predicted)
        best = self.options.best_checkpoint or best
        checkpoints.settle(None if best is None else os.fspath(best))
        self._has_ended, is_out_of_step = True, self.has_batches
        self.finish()
        if gate is None or not self._is_first_rank():
            return
        evaluated = checkpoints.evaluation(gate.prefix)
        if is_out_of_step:
            self._alerts.say("Nothing is registered, because the last evaluation was never ended.")
        elif isinstance(evaluated, str):
            self._alerts.say(f"Nothing is registered, because {evaluated}.")
        else:
            how = self.options.flavor(read_flavor(flavor, (), flavor_options))
            offer = Offer(str(checkpoints.path), how, leave_out)
            if problem := register_checkpoint(gate, evaluated, offer):
                self._alerts.say(problem)

    def finish(self, *, failed: bool = False) -> None:
        """Add what is logged once per run, and end the run if it is ours: as `failed` or not."""
        if self.has_batches and not failed:
            self._alerts.say(
                "The last batches are not logged, because no end_evaluation followed them."
            )
        self.begin_evaluation()
        self._checkpoints = self._new_checkpoints()
        with self.guard():
            self._runs.finish(failed=failed)

    def warn(self, message: str, *, topic: Hashable = None) -> None:
        """Warn, unless that message, or any on that `topic`, has been given."""
        self._alerts.once(message, topic)

    @contextmanager
    def guard(self, iou_type: str | None = None, *, split: str | None = None) -> Iterator[None]:
        """A block whose error is one warning. Put your own reading of batches in it.

        The evaluation under way is then not logged, because a part of it would mislead.
        With an `iou_type` or a `split`, the other kinds of shape or the other splits still are.
        """
        try:
            yield
        except Exception as error:
            saw_evaluation()
            shape = SHAPE_KINDS.get(iou_type or "")
            self._collected.give_up(split and self.options.prefix_of(split), shape)
            self._alerts.lost(error, shape)

    def _log(
        self, prefix: str, result: Result, step: int | None, weights: Weights | None, shown: bool
    ) -> None:
        options = with_photos(self.options.log, prefix, result, self.photos, self.warn)
        with self._runs.logger(self._runs.address(*self.find_run())) as logger:
            evaluation = logger.prepare(result, step, options, split=prefix)
            evaluation.keys_of_others = self.keys_of_others
            if shown:
                logger.add(evaluation)
        self.metrics |= evaluation.metrics()
        self._warn_of_unknown_keys(evaluation.prefix, result)
        if note := cap_note(result.scene):
            self.warn(note)
        if weights is not None:
            evaluated = Evaluated(evaluation, logger, weights)
            self._checkpoints.evaluated(evaluated, is_definitive=not shown)
        if options.synchronous:
            logger.flush(briefly=True)

    def _new_checkpoints(self) -> Checkpoints:
        evidence = self.options.log.evidence or bool(self.options.gate)
        return Checkpoints(evidence=evidence, forget_all=self._forget_checkpoints)

    def _forget_checkpoints(self) -> None:
        with self.guard():
            if self._is_first_rank() and (address := self._runs.address(*self.find_run())).run_id:
                with self._runs.logger(address) as logger:
                    logger.forget_checkpoint()

    def _warn_of_unknown_keys(self, prefix: str, result: Result) -> None:
        gate = self.options.gate_for(self._predicted)
        if gate and gate.prefix == prefix and not self._gate_is_checked:
            self._gate_is_checked = True
            try:
                gate.check_keys(result.protocol, result.per_class, result.truth.images)
            except InputError as error:
                self.warn(f"{error} Training goes on, but this gate cannot register its model.")

    def _is_first_rank(self) -> bool:
        return not self.is_distributed or rank() == 0


def _the_active_run() -> tuple[None, None]:
    return None, None
