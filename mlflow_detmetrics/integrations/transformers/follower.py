"""Follows one Transformers `Trainer` through its trainings and evaluations."""

import re
from collections.abc import Callable, Iterator, Mapping, Sized
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import transformers

from ...errors import InputError
from ...inputs.batches.per_image import PerImage
from ...inputs.joining.class_names import ClassNames
from ...serving.flavors import TRAINING_STATE
from ...tracking.client.address import current_address
from ...tracking.keys import key_part
from ..hosting import Host, current_host
from ..monitored import monitored_value
from ..recorder import Recorder
from ..weights import Weights
from ..wrapping import Method, wrap
from .detr import detector_in, read_detr_batch
from .processor import Preprocessing, serving_options

Inputs = Mapping[str, Any]
Convert = Callable[[Inputs, Any], tuple[PerImage, PerImage | None]]


class Follower(transformers.TrainerCallback):  # type: ignore[misc]
    """Keeps a training and the evaluations around it in one run."""

    def __init__(
        self, recorder: Recorder, convert: Convert | None = None, box_format: str = "cxcywh"
    ) -> None:
        self._recorder, self._convert, self._box_format = recorder, convert, box_format
        self._run_id: str | None = None
        recorder.find_run = self._run
        self._is_training = self._has_trained = self._logger_owns_run = False
        self._has_watched = False
        self._unlogged: tuple[int, Weights | None] | None = None  # Its step and weights.
        self._last_saved: str | None = None
        self._preprocessing: Preprocessing | None = None

    @contextmanager
    def training(self, trainer: Any) -> Iterator[None]:
        self._recorder.check_gate(_class_names(trainer.model))
        self._recorder.is_distributed = trainer.args.world_size > 1
        if self._has_trained:  # Steps begin again, as in each trial of a search.
            self._run_id = self._recorder.own_run_id = None
        self._is_training, self._last_saved, self._preprocessing = True, None, None
        try:
            yield
        except BaseException:
            self._recorder.finish(failed=True)
            raise
        finally:
            self._is_training, self._has_trained, self._unlogged = False, True, None
            self._recorder.begin_evaluation()
        best, serving = None, dict[str, Any]()
        with self._recorder.guard():
            is_ranked = trainer.args.metric_for_best_model is not None
            best = trainer.state.best_model_checkpoint if is_ranked else self._last_saved
            if best and self._recorder.options.gate and trainer.args.should_save:
                serving = serving_options(trainer, Path(best), self._preprocessing)
        self._recorder.end_training(best, leave_out=TRAINING_STATE, **serving)

    def saved(self, trainer: Any, folder: str) -> None:
        """Without a metric to rank them by, the latest checkpoint is the best."""
        with self._recorder.guard():
            state, is_ranked = trainer.state, trainer.args.metric_for_best_model is not None
            if not self._is_training or Path(folder).name != f"checkpoint-{state.global_step}":
                return
            self._last_saved = folder
            # Before 4.50, the folder was named in place of the step.
            is_best = getattr(state, "best_global_step", None) == state.global_step
            if is_best or state.best_model_checkpoint == folder or not is_ranked:
                weights = Weights.of(trainer.model, state.global_step)
                self._recorder.saved_best(folder, weights, may_change=True)  # More files follow.

    @contextmanager
    def evaluating(self, trainer: Any, loader: Any, metric_key_prefix: str) -> Iterator[None]:
        self._log()  # A callback before this one can start an evaluation from `on_evaluate`.
        recorder, step, weights = self._recorder, trainer.state.global_step, None
        recorder.begin_evaluation()
        self._has_watched = True
        with ExitStack() as watching:
            with recorder.guard():
                recorder.class_names = _class_names(trainer.model)
                recorder.is_distributed = trainer.args.world_size > 1
                callbacks, split = trainer.callback_handler.callbacks, _split(metric_key_prefix)
                self._logger_owns_run = any(
                    getattr(each, "_auto_end_run", False) for each in callbacks
                )
                # Accelerate deals whole batches, and fills the last round.
                if recorder.is_distributed:
                    size = _length(getattr(loader, "dataset", None))
                    recorder.set_sampling(split, size, "batches")
                watching.enter_context(self._watching_batches(trainer, split))
                watching.callback(current_host.reset, current_host.set(Host(recorder, split)))
            yield
        with recorder.guard():
            weights = Weights.of(trainer.model, step) if self._is_training else None
        # It waits for `on_evaluate`, by when the Trainer's logger has opened its run.
        self._unlogged = step, weights

    def hand_back(self, trainer: Any, output: Any, metric_key_prefix: str) -> None:
        """Add the `metric_for_best_model` to an evaluation's metrics, if it is one of ours."""
        with self._recorder.guard():
            name = (trainer.args.metric_for_best_model or "").removeprefix("eval_")
            if not (name and self._is_training) or f"eval_{name}" in output.metrics:
                return
            self._log()
            split, key = _split(metric_key_prefix), name
            if "/" not in name or name.startswith("AP"):
                short = f"eval_{name}".removeprefix(f"{metric_key_prefix}_")
                key = f"{self._recorder.options.prefix_of(split)}/{short}"
            if (value := monitored_value(self._recorder, key, split)) is not None:
                output.metrics[f"eval_{name}"] = value

    def on_epoch_begin(self, *_args: Any, **_kwargs: Any) -> None:
        self._choose_run()  # The Trainer's own run is open now, and may close before we log.

    def on_evaluate(self, *_args: Any, **_kwargs: Any) -> None:
        if not self._has_watched:
            self._recorder.warn("Nothing is logged: Trainer.evaluation_loop was not called.")
        self._log()
        if not self._is_training:
            self._recorder.finish()

    on_predict = on_evaluate

    def _watching_batches(self, trainer: Any, split: str) -> ExitStack:
        """No callback sees them, and without `compute_metrics` a step returns only its loss."""

        def predict(step: Method, model: Any, inputs: Inputs, *args: Any, **kwargs: Any) -> Any:
            whole, outputs = dict(inputs), [None]  # A `compute_loss` often pops the labels.
            with model.register_forward_hook(lambda _model, _args, output: outputs.append(output)):
                returned = step(model, inputs, *args, **kwargs)
            with self._recorder.guard():
                batch = self._read(trainer, whole, outputs[-1])
                # Only `convert` knows how its boxes lie on the pixels.
                images = None if self._convert else whole.get("pixel_values")
                self._recorder.update(split, *batch, self._box_format, images=images)
            return returned

        return wrap(trainer, "prediction_step", predict)

    def _read(self, trainer: Any, inputs: Inputs, outputs: Any) -> tuple[PerImage, PerImage | None]:
        if outputs is None:
            raise InputError("The prediction step ran no model(...). Call that, not its forward.")
        if self._convert is not None:
            return self._convert(inputs, outputs)
        batch = read_detr_batch(inputs, outputs, trainer.model, self._recorder.warn)
        if batch[0] and self._is_training:
            self._preprocessing = self._preprocessing or Preprocessing.of(inputs)
        return batch

    def _log(self) -> None:
        if self._unlogged is not None:
            (step, weights), self._unlogged = self._unlogged, None
            self._choose_run()
            self._recorder.end_evaluation(step, weights=weights)

    def _run(self) -> tuple[str | None, None]:
        return self._run_id, None

    def _choose_run(self) -> None:
        # Once it has ended its run, the Trainer's logger opens a stray one for what follows.
        is_stray = self._run_id and self._logger_owns_run and not self._is_training
        if not is_stray:
            with self._recorder.guard():
                self._run_id = current_address().run_id or self._run_id


def _class_names(model: Any) -> ClassNames | None:
    return getattr(getattr(detector_in(model) or model, "config", None), "id2label", None)


def _length(dataset: Any) -> int | None:
    """Accelerate's shard of a stream holds the whole, and its own length is that of a share."""
    whole = dataset.dataset if type(dataset).__name__ == "IterableDatasetShard" else dataset
    return len(whole) if isinstance(whole, Sized) else None


def _split(metric_key_prefix: str) -> str:
    """`eval` is our `val`, and `eval_night` is `val_night`."""
    return key_part(re.sub(r"^eval(?=_|$)", "val", metric_key_prefix))
