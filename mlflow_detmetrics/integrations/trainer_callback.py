"""The callback for the Transformers `Trainer`.

No callback event marks the start of an evaluation or a failure of training, so `train` and
`evaluation_loop` are wrapped. The wrappers do nothing for a Trainer without this callback.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cache, partial, wraps
from typing import Any

import transformers

from ..data.batch import PerImage
from ..data.boxes import check_box_format
from ..errors import InputError
from ..tracking.address import current_address
from ..tracking.keys import key_part
from .detr import detector_in, read_detr_batch
from .recorder import Recorder
from .settings import Settings
from .trainer_batches import Positions, watching

Convert = Callable[[Mapping[str, Any], Any], tuple[PerImage, PerImage | None]]


class Follower(transformers.TrainerCallback):  # type: ignore[misc]
    """Follows one Trainer, and keeps a training and the evaluations around it in one run."""

    def __init__(
        self, recorder: Recorder, convert: Convert | None = None, box_format: str = "cxcywh"
    ) -> None:
        self._recorder, self._convert, self._box_format = recorder, convert, box_format
        self._run_id: str | None = None
        self._is_training = self._has_trained = self._logger_owns_run = False
        self._has_watched = False

    @contextmanager
    def training(self) -> Iterator[None]:
        if self._has_trained:  # Steps begin again, as in each trial of a search.
            self._run_id = self._recorder.own_run_id = None
        self._is_training, failed = True, True
        try:
            yield
            failed = False
        finally:
            self._is_training, self._has_trained = False, True
            self._recorder.finish(failed=failed)

    @contextmanager
    def evaluating(self, trainer: Any, loader: Any, metric_key_prefix: str) -> Iterator[None]:
        self._recorder.begin_evaluation()
        config = getattr(detector_in(trainer.model) or trainer.model, "config", None)
        self._recorder.class_names = getattr(config, "id2label", None)
        callbacks = trainer.callback_handler.callbacks
        self._logger_owns_run = any(getattr(each, "_auto_end_run", False) for each in callbacks)
        args = trainer.args
        positions = Positions(loader, rank=args.process_index, processes=args.world_size)
        see = partial(self._see, trainer.model, _split(metric_key_prefix), positions)
        self._has_watched = True
        with watching(trainer, see):
            yield

    def on_epoch_begin(self, *_args: Any, **_kwargs: Any) -> None:
        self._choose_run()  # The Trainer's own run is open now, and may close before we log.

    def on_evaluate(self, _args: Any, state: Any, *_rest: Any, **_kwargs: Any) -> None:
        if not self._has_watched:
            self._recorder.say_once("Nothing is logged: Trainer.evaluation_loop was not called.")
        self._choose_run()
        run_id = self._run_id or self._recorder.own_run_id
        self._recorder.end_evaluation(state.global_step, run_id=run_id)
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
            self._recorder.update(split, predictions[:count], targets, self._box_format)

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
        with follower.training() if follower else nullcontext():
            return original(trainer, *args, **kwargs)

    def evaluation_loop(
        original: Callable[..., Any], trainer: Any, dataloader: Any, *args: Any, **kwargs: Any
    ) -> Any:
        follower, prefix = follower_of(trainer), kwargs.get("metric_key_prefix", "eval")
        with follower.evaluating(trainer, dataloader, prefix) if follower else nullcontext():
            return original(trainer, dataloader, *args, **kwargs)

    return {"train": train, "evaluation_loop": evaluation_loop}


@cache
def _wrap_trainer() -> None:
    for method, wrapper in wrappers(explicit_callback).items():
        setattr(
            transformers.Trainer, method, _through(wrapper, getattr(transformers.Trainer, method))
        )


def _through(wrapper: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    return wraps(original)(lambda *args, **kwargs: wrapper(original, *args, **kwargs))


def _split(metric_key_prefix: str) -> str:
    """`eval` is our `val`, and `eval_night` is `val_night`."""
    return key_part(re.sub(r"^eval(?=_|$)", "val", metric_key_prefix))


def _numbered(predictions: PerImage, targets: PerImage | None, first: int) -> PerImage:
    """Images without ids take their positions, which are the same in any number of processes."""
    images = [*predictions, *(targets or ())]
    if any(image.get(key) is not None for image in images for key in ("image_id", "file_name")):
        return predictions
    return [{**image, "image_id": at} for at, image in enumerate(predictions, first)]
