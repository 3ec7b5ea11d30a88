"""The callback for the Transformers `Trainer`.

No callback event marks the start of an evaluation or a failure of training, or tells what is
saved, so `train`, `evaluation_loop` and `save_model` are wrapped. The wrappers do nothing for a
Trainer without this callback.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any

import transformers

from ..data.batch import PerImage
from ..data.boxes import check_box_format
from ..data.truth import ClassNames
from ..errors import InputError
from ..tracking.address import current_address
from ..tracking.keys import key_part
from .detr import detector_in, read_detr_batch
from .recorder import Recorder
from .settings import Settings
from .trainer_batches import Positions, watching
from .weights import Weights, weights_of

Convert = Callable[[Mapping[str, Any], Any], tuple[PerImage, PerImage | None]]

# What a checkpoint holds only so that training can resume.
_TRAINING_STATE = (
    "*optimizer*",
    "scheduler.pt",
    "scaler.pt",
    "rng_state*",
    "global_step*",
    "trainer_state.json",
    "training_args.bin",
)


class Follower(transformers.TrainerCallback):  # type: ignore[misc]
    """Follows one Trainer, and keeps a training and the evaluations around it in one run."""

    def __init__(
        self, recorder: Recorder, convert: Convert | None = None, box_format: str = "cxcywh"
    ) -> None:
        self._recorder, self._convert, self._box_format = recorder, convert, box_format
        self._run_id: str | None = None
        self._is_training = self._has_trained = self._logger_owns_run = False
        self._has_watched = False
        self._weights: Weights | None = None
        self._last_saved: str | None = None

    @contextmanager
    def training(self, trainer: Any) -> Iterator[None]:
        self._recorder.check_gate(_class_names(trainer.model))
        if self._has_trained:  # Steps begin again, as in each trial of a search.
            self._run_id = self._recorder.own_run_id = None
        self._is_training, self._last_saved = True, None
        try:
            yield
        except BaseException:
            self._recorder.finish(failed=True)
            raise
        finally:
            self._is_training, self._has_trained = False, True
        is_ranked = trainer.args.metric_for_best_model is not None
        best = trainer.state.best_model_checkpoint if is_ranked else self._last_saved
        self._recorder.end_training(best, leave_out=_TRAINING_STATE)

    def saved(self, trainer: Any, folder: str) -> None:
        """Without a metric to rank them by, the latest checkpoint is the best."""
        step = trainer.state.global_step
        if self._is_training and Path(folder).name == f"checkpoint-{step}":
            self._last_saved = folder
            if trainer.args.metric_for_best_model is None or trainer.state.best_global_step == step:
                self._recorder.checkpoints.saved_best(folder, weights_of(trainer.model, step))

    @contextmanager
    def evaluating(self, trainer: Any, loader: Any, metric_key_prefix: str) -> Iterator[None]:
        self._recorder.begin_evaluation()
        self._recorder.class_names = _class_names(trainer.model)
        callbacks = trainer.callback_handler.callbacks
        self._logger_owns_run = any(getattr(each, "_auto_end_run", False) for each in callbacks)
        args = trainer.args
        positions = Positions(loader, rank=args.process_index, processes=args.world_size)
        see = partial(self._see, trainer.model, _split(metric_key_prefix), positions)
        self._has_watched = True
        with watching(trainer, see):
            yield
        if self._is_training:
            self._weights = weights_of(trainer.model, trainer.state.global_step)

    def on_epoch_begin(self, *_args: Any, **_kwargs: Any) -> None:
        self._choose_run()  # The Trainer's own run is open now, and may close before we log.

    def on_evaluate(self, _args: Any, state: Any, *_rest: Any, **_kwargs: Any) -> None:
        if not self._has_watched:
            self._recorder.say_once("Nothing is logged: Trainer.evaluation_loop was not called.")
        self._choose_run()
        run_id = self._run_id or self._recorder.own_run_id
        weights, self._weights = self._weights, None
        self._recorder.end_evaluation(state.global_step, run_id=run_id, weights=weights)
        if not self._is_training:
            self._recorder.finish()

    on_predict = on_evaluate

    def _choose_run(self) -> None:
        # Once it has ended its run, the Trainer's logger opens a stray one for what follows.
        is_stray = self._run_id and self._logger_owns_run and not self._is_training
        if not is_stray:
            with self._recorder.guard():
                self._run_id = current_address().run_id or self._run_id

    def _see(
        self, model: Any, split: str, positions: Positions, inputs: Mapping[str, Any], outputs: Any
    ) -> None:
        settings = self._recorder.settings
        with self._recorder.guard():
            predictions, targets = self._read(model, inputs, outputs)
            real = positions.of_next_batch(len(predictions))
            if settings.prefix_of(split) not in settings.truths:
                predictions = _numbered(predictions, targets, real.start)
            count = len(real)
            targets = targets and targets[:count]
            self._recorder.update(
                split,
                predictions[:count],
                targets,
                self._box_format,
                iou_type=settings.iou_type or "bbox",
            )

    def _read(
        self, model: Any, inputs: Mapping[str, Any], outputs: Any
    ) -> tuple[PerImage, PerImage | None]:
        if outputs is None:
            raise InputError("The prediction step ran no model(...). Call that, not its forward.")
        if self._convert is None:
            return read_detr_batch(inputs, outputs, model, self._recorder.say_once)
        return self._convert(inputs, outputs)


class TrainerCallback(Follower):
    """Logs COCO metrics and pictures at each evaluation of one Trainer, in place of `autolog`.

    Args:
        convert: For a model that is not like DETR. It takes a batch's inputs and the model's
            outputs, and returns predictions and targets as for `Evaluator.update`.
        box_format: Of the boxes that `convert` returns, in the original image's pixels.
        options: Those of `autolog`.
    """

    def __init__(
        self, convert: Convert | None = None, *, box_format: str = "xyxy", **options: Any
    ) -> None:
        check_box_format(box_format)
        recorder = Recorder("Transformers", Settings(**options))
        super().__init__(recorder, convert, box_format if convert else "cxcywh")
        _wrap_trainer()


def explicit_callback(trainer: Any) -> TrainerCallback | None:
    callbacks = trainer.callback_handler.callbacks
    return next((each for each in callbacks if isinstance(each, TrainerCallback)), None)


def wrappers(follower_of: Callable[[Any], Follower | None]) -> dict[str, Callable[..., Any]]:
    """For each method of `Trainer` that must be wrapped, a `wrapper(original, trainer, ...)`."""

    def train(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
        follower = follower_of(trainer)
        with follower.training(trainer) if follower else nullcontext():
            return original(trainer, *args, **kwargs)

    def evaluation_loop(
        original: Callable[..., Any], trainer: Any, dataloader: Any, *args: Any, **kwargs: Any
    ) -> Any:
        follower, prefix = follower_of(trainer), kwargs.get("metric_key_prefix", "eval")
        with follower.evaluating(trainer, dataloader, prefix) if follower else nullcontext():
            return original(trainer, dataloader, *args, **kwargs)

    def save_model(
        original: Callable[..., Any],
        trainer: Any,
        output_dir: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        original(trainer, output_dir, *args, **kwargs)
        if output_dir is not None and (follower := follower_of(trainer)):
            follower.saved(trainer, str(output_dir))

    return {"train": train, "evaluation_loop": evaluation_loop, "save_model": save_model}


@cache
def _wrap_trainer() -> None:
    for method, wrapper in wrappers(explicit_callback).items():
        setattr(
            transformers.Trainer, method, _through(wrapper, getattr(transformers.Trainer, method))
        )


def _through(wrapper: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    return wraps(original)(lambda *args, **kwargs: wrapper(original, *args, **kwargs))


def _class_names(model: Any) -> ClassNames | None:
    return getattr(getattr(detector_in(model) or model, "config", None), "id2label", None)


def _split(metric_key_prefix: str) -> str:
    """`eval` is our `val`, and `eval_night` is `val_night`."""
    return key_part(re.sub(r"^eval(?=_|$)", "val", metric_key_prefix))


def _numbered(predictions: PerImage, targets: PerImage | None, first: int) -> PerImage:
    """Images without ids take their positions, which are the same in any number of processes."""
    images = [*predictions, *(targets or ())]
    if any(image.get(key) is not None for image in images for key in ("image_id", "file_name")):
        return predictions
    return [{**image, "image_id": at} for at, image in enumerate(predictions, first)]
