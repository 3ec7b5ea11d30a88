"""The callback that follows a Lightning `Trainer`. Importing it imports Lightning."""

import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ..data.boxes import check_box_format
from ..tracking.address import Address, current_address
from .lightning import PACKAGES
from .lightning_checkpoints import best_path, watching_saves
from .lightning_evaluation import Evaluation, Extract
from .lightning_trainer import class_names, evaluation_loops, logger_address, logger_step
from .pixels import OriginalPixels
from .recorder import Recorder
from .settings import Settings
from .weights import Weights, weights_of

# Kept on `trainer.state`, which spawned processes hand back to their parent.
_OWN_RUN = "detmetrics_own_run_id"


def _callback_classes() -> list[type]:
    """Each of the two packages has a `Callback` of its own."""
    packages = [name for name in PACKAGES if name in sys.modules]
    packages = packages or [PACKAGES[0] if find_spec("lightning") else PACKAGES[1]]
    return [import_module(name).Callback for name in packages]


class _Follower(*_callback_classes()):  # type: ignore[misc]
    """Has no `state_dict`, so that checkpoints hold nothing of this package."""

    def __init__(
        self, settings: Settings, extract: Extract | None = None, box_format: str | None = None
    ) -> None:
        self._settings, self._extract, self._box_format = settings, extract, box_format
        self._parent_address: Address | None = None
        self._recorder: Recorder | None = None
        self._evaluation: Evaluation | None = None
        self._weights: Weights | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A spawned process cannot see which run is active in its parent."""
        arguments = self._settings, self._extract, self._box_format
        return vars(_Follower(*arguments)) | {"_parent_address": current_address()}

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if stage == "predict" or not self._is_in_charge(trainer):
            return
        self._recorder = Recorder("Lightning", self._settings)
        self._recorder.own_run_id = getattr(trainer.state, _OWN_RUN, None)
        self._pixels, self._undo = OriginalPixels(), ExitStack()
        self._has_fitted = False
        if stage == "fit":
            self._undo.enter_context(watching_saves(trainer, self._recorder.checkpoints))
        if trainer.world_size > 1:
            for loop in evaluation_loops(trainer):
                self._join_when_skipped(trainer, loop)
        if trainer.strategy.launcher and multiprocessing.parent_process():
            threading._register_atexit(self._fail_if_unfinished, trainer)  # type: ignore[attr-defined]

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        if self._recorder and self._settings.gate:
            with self._recorder.guard():
                self._recorder.class_names = class_names(trainer)
            self._recorder.check_gate(self._recorder.class_names)

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        if self._recorder and not trainer.sanity_checking:
            self._recorder.begin_evaluation()
            with self._recorder.guard():
                self._evaluation = Evaluation(
                    trainer, self._recorder, self._pixels, self._extract, self._box_format
                )

    def on_validation_batch_start(
        self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        # Only now, because a callback that averages weights swaps them in after the start.
        if self._evaluation and self._weights is None and trainer.state.fn == "fit":
            self._weights = weights_of(pl_module, trainer.global_step)
        self._tell(lambda evaluation: evaluation.begin_batch(batch, dataloader_idx))

    def on_validation_batch_end(
        self,
        trainer: Any,
        pl_module: Any,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        self._tell(lambda evaluation: evaluation.read_outputs(outputs, batch))

    def on_validation_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        self._tell(Evaluation.end_batches)

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        if not self._recorder or trainer.sanity_checking:
            return
        self._tell(Evaluation.end)
        self._close_evaluation()
        step, run_id, tracking_uri = None, None, None
        with self._recorder.guard():
            self._recorder.class_names = class_names(trainer)
            step, address = logger_step(trainer), self._address(trainer)
            run_id, tracking_uri = address.run_id, address.tracking_uri
        weights, self._weights = self._weights, None
        self._recorder.end_evaluation(
            step, run_id=run_id, tracking_uri=tracking_uri, weights=weights
        )

    on_test_start = on_validation_start
    on_test_batch_start = on_validation_batch_start
    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end
    on_test_end = on_validation_end

    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        self._has_fitted = True  # The tuner's trial fits never get here.

    def teardown(self, trainer: Any, pl_module: Any, stage: str) -> None:
        self._finish(trainer, failed=False)

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self._finish(trainer, failed=True)

    def _is_in_charge(self, trainer: Any) -> bool:
        """One callback logs: the user's, if there is one. Like loggers, none in a trial run."""
        ours = [each for each in trainer.callbacks if isinstance(each, _Follower)]
        explicit = [each for each in ours if isinstance(each, LightningCallback)]
        return self in (explicit or ours[:1]) and not trainer.fast_dev_run

    def _join_when_skipped(self, trainer: Any, loop: Any) -> None:
        """A rank without batches gets no hooks, and the others would wait for its share."""

        def run_and_join() -> Any:
            outputs = type(loop).run(loop)
            if loop.skip and self in trainer.callbacks:  # The tuner takes the callbacks away.
                self.on_validation_end(trainer, trainer.lightning_module)
            return outputs

        loop.run = run_and_join
        self._undo.callback(vars(loop).pop, "run", None)

    def _address(self, trainer: Any) -> Address:
        """The logger's run, else the active one, else the one we started for this trainer."""
        known = (logger_address(trainer), current_address(), self._parent_address)
        own = current_address(getattr(trainer.state, _OWN_RUN, None))
        return next((each for each in known if each and each.run_id), own)

    def _tell(self, event: Callable[[Evaluation], None]) -> None:
        if self._recorder and self._evaluation:
            with self._recorder.guard():
                event(self._evaluation)

    def _close_evaluation(self) -> None:
        self._tell(Evaluation.close)
        self._evaluation = None

    def _fail_if_unfinished(self, trainer: Any) -> None:
        """For the exit of a spawned process: Lightning calls `on_exception` in the parent only."""
        if self._recorder:
            # The parent sends it once another rank has exited, and it would cut the delivery short.
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            self._finish(trainer, failed=True)

    def _finish(self, trainer: Any, *, failed: bool) -> None:
        if not self._recorder:
            return
        self._close_evaluation()
        self._undo.close()
        self._weights = None
        if self._has_fitted and not failed:
            self._recorder.end_training(best_path(trainer))
        else:
            self._recorder.finish(failed=failed)
        setattr(trainer.state, _OWN_RUN, self._recorder.own_run_id)
        self._recorder = None


class AutologCallback(_Follower):
    """The callback that `autolog` adds. It gives way to a `LightningCallback`."""


class LightningCallback(_Follower):
    """Logs COCO metrics and pictures at every validation and test, with or without `autolog`.

    Args:
        extract: For a model with unusual outputs. `extract(outputs, batch)` is called with what
            each step returned, and returns `(predictions, targets)` as for `Evaluator.update`.
        box_format: Of the boxes that the step or `extract` returns. By default two corners, or
            without `extract`, that of the module's `MeanAveragePrecision` if it has one.
        options: Those of `autolog`.
    """

    def __init__(
        self, extract: Extract | None = None, *, box_format: str | None = None, **options: Any
    ) -> None:
        if box_format is not None:
            check_box_format(box_format)
        super().__init__(Settings(**options), extract, box_format)
