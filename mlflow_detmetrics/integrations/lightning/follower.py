"""Follows a Lightning `Trainer` through a fit, validation or test. It imports Lightning."""

import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ...tracking.client.address import Address, current_address
from ..hosting import Host, current_host
from ..options import AutologOptions
from ..recorder import Recorder
from ..weights import Weights
from ..wrapping import Method, wrap
from . import PACKAGES
from .batches import BatchReader, Extract
from .checkpoints import best_path, watching_saves
from .monitoring import Monitoring
from .pixels import OriginalPixels
from .saved_file import SavedFile, Spy
from .trainer import class_names, evaluation_loops, logger_address, logger_step

# Kept on `trainer.state`, which spawned processes hand back to their parent.
_OWN_RUN = "detmetrics_own_run_id"


def _callback_classes() -> list[type]:
    """Each of the two packages has a `Callback` of its own."""
    packages = [name for name in PACKAGES if name in sys.modules]
    packages = packages or [PACKAGES[0] if find_spec("lightning") else PACKAGES[1]]
    return [import_module(name).Callback for name in packages]


class Follower(*_callback_classes()):  # type: ignore[misc]
    """Logs each evaluation, and at the end of a fit hands over the best checkpoint.

    It has no `state_dict`, so checkpoints hold nothing of it.
    """

    def __init__(
        self, options: AutologOptions, extract: Extract | None = None, box_format: str | None = None
    ) -> None:
        self._options, self._extract, self._box_format = options, extract, box_format
        self._parent_address: Address | None = None
        self._recorder: Recorder | None = None  # Only during a job that it is in charge of.
        self._reader: BatchReader | None = None  # Only during an evaluation.
        self._weights: Weights | None = None
        self._spy: Spy | None = None
        self._monitoring, self._inner_jobs = Monitoring(), 0

    def __getstate__(self) -> dict[str, Any]:
        """A spawned process cannot see which run is active in its parent."""
        arguments = self._options, self._extract, self._box_format
        return vars(Follower(*arguments)) | {"_parent_address": current_address()}

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if self._recorder:  # A fit can start a test, which goes on in its run.
            self._inner_jobs += 1
            return
        if stage == "predict" or not self._is_in_charge(trainer):
            return
        # First, so that the others find this evaluation's metrics to monitor.
        trainer.callbacks = sorted(trainer.callbacks, key=lambda each: each is not self)
        self._recorder = recorder = Recorder("Lightning", self._options)
        recorder.own_run_id = getattr(trainer.state, _OWN_RUN, None)
        recorder.is_distributed = trainer.world_size > 1
        recorder.find_run = partial(self._run, trainer)
        self._pixels, self._undo = OriginalPixels(), ExitStack()
        self._reader, self._weights, self._has_fitted = None, None, False
        self._file: SavedFile | None = None
        with recorder.guard():
            self._watch(trainer, recorder)

    def _watch(self, trainer: Any, recorder: Recorder) -> None:
        if trainer.state.fn == "fit":
            self._file = SavedFile.of(trainer, recorder)
            if self._file is None:
                self._undo.enter_context(watching_saves(trainer, recorder))
        if trainer.strategy.launcher and multiprocessing.parent_process():
            threading._register_atexit(self._fail_if_unfinished, trainer)  # type: ignore[attr-defined]
        if trainer.world_size > 1:
            for loop in evaluation_loops(trainer):
                self._undo.enter_context(wrap(loop, "run", partial(self._run_and_join, loop)))

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        if self._recorder and self._options.gate:
            with self._recorder.guard():
                self._recorder.class_names = class_names(trainer)
            self._recorder.check_gate(self._recorder.class_names)

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        if self._recorder is None:
            return
        if trainer.sanity_checking:
            current_host.set(Host(self._recorder.another(), "val"))  # Which is never ended.
            return
        current_host.set(Host(self._recorder, "test" if trainer.testing else "val"))
        self._look_at_file(trainer)
        self._recorder.begin_evaluation()
        with self._recorder.guard():
            self._reader = BatchReader(
                trainer, self._recorder, self._pixels, self._extract, self._box_format
            )

    def on_validation_batch_start(
        self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        # Only now, because a callback that averages weights swaps them in after the start.
        if self._reader and self._weights is None and trainer.state.fn == "fit":
            self._tell(lambda _: self._sample_weights(trainer))
        self._tell(lambda reader: reader.begin_batch(batch, dataloader_idx))

    def on_validation_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, *_indices: int
    ) -> None:
        self._tell(lambda _: self._close_spy())
        self._tell(lambda reader: reader.read_outputs(outputs, batch))

    def on_validation_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        self._tell(BatchReader.end_batches)

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        self._end_evaluation(trainer)

    on_test_start = on_validation_start
    on_test_batch_start = on_validation_batch_start
    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end
    on_test_end = on_validation_end

    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        self._has_fitted = True  # The tuner's trial fits never get this far.

    def teardown(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if self._inner_jobs:
            self._inner_jobs -= 1
        else:
            self._finish(trainer, failed=False)

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self._finish(trainer, failed=True)

    def _is_in_charge(self, trainer: Any) -> bool:
        """One callback logs: the user's, if there is one. Like loggers, none in a trial run."""
        ours = [each for each in trainer.callbacks if isinstance(each, Follower)]
        explicit = [each for each in ours if not isinstance(each, AutologCallback)]
        return self in (explicit or ours[:1]) and not trainer.fast_dev_run

    def _run(self, trainer: Any) -> tuple[str | None, str | None]:
        """The logger's run, else the active one, here or in the process that spawned this one."""
        known = (logger_address(trainer), current_address(), self._parent_address)
        runs = ((each.run_id, each.tracking_uri) for each in known if each and each.run_id)
        return next(runs, (None, None))

    def _run_and_join(self, loop: Any, run: Method) -> Any:
        """A rank without batches gets no hooks, and the others would wait for its share."""
        outputs = run()
        if loop.skip and self in loop.trainer.callbacks:  # The tuner takes it away.
            self._end_evaluation(loop.trainer)
        return outputs

    def _end_evaluation(self, trainer: Any) -> None:
        if self._recorder is None:
            return
        current_host.set(None)
        if trainer.sanity_checking:
            return
        self._tell(BatchReader.end)
        self._close_reader()
        step = None
        with self._recorder.guard():
            self._recorder.class_names = class_names(trainer)
            step = logger_step(trainer)
            self._recorder.keys_of_others = self._monitoring.keys_in_run(trainer)
        weights, self._weights = self._weights, None
        self._recorder.end_evaluation(step, weights=weights)
        with self._recorder.guard():
            self._monitoring.hand_back(trainer, self._recorder)

    def _sample_weights(self, trainer: Any) -> None:
        self._weights = Weights.of(trainer.lightning_module, trainer.global_step)
        if self._file or self._options.gate:
            self._spy = Spy(trainer.lightning_module, self._weights)

    def _close_spy(self) -> None:
        spy, self._spy = self._spy, None
        if spy:
            self._weights = (evaluation := spy.close()).weights
            if self._file:
                self._file.evaluated(evaluation)

    def _look_at_file(self, trainer: Any, *, has_ended: bool = False) -> None:
        if self._recorder and self._file and trainer.is_global_zero:
            with self._recorder.guard():
                self._file.look(has_ended=has_ended)

    def _tell(self, event: Callable[[BatchReader], None]) -> None:
        if self._recorder and self._reader:
            with self._recorder.guard():
                event(self._reader)

    def _close_reader(self) -> None:
        self._tell(BatchReader.close)
        self._reader = None

    def _finish(self, trainer: Any, *, failed: bool) -> None:
        if self._recorder is None:
            return
        current_host.set(None)
        self._tell(lambda _: self._close_spy())
        self._close_reader()
        self._look_at_file(trainer, has_ended=True)
        recorder, self._recorder, self._inner_jobs = self._recorder, None, 0
        self._undo.close()
        if self._has_fitted and not failed:
            best = None
            with recorder.guard():
                best = self._file.final if self._file else best_path(trainer)
            recorder.end_training(best)
        else:
            recorder.finish(failed=failed)
        setattr(trainer.state, _OWN_RUN, recorder.own_run_id)

    def _fail_if_unfinished(self, trainer: Any) -> None:
        """For the exit of a spawned process: Lightning calls `on_exception` in the parent only."""
        if self._recorder:
            # The parent sends it once another rank has exited, and it would cut the uploads short.
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            self._finish(trainer, failed=True)


class AutologCallback(Follower):
    """The callback that `autolog` adds. It gives way to a `LightningCallback`."""
