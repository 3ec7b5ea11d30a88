"""One call of a Lightning `Trainer`'s `fit`, `validate` or `test`."""

import multiprocessing
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from ...tracking.client.address import Address, current_address
from ..options import AutologOptions
from ..recorder import Recorder
from ..weights import Weights
from ..wrapping import Method, wrap
from .batches import BatchReader, Extract
from .checkpoints import best_path, watching_saves
from .pixels import OriginalPixels
from .trainer import class_names, evaluation_loops, logger_address, logger_step

# Kept on `trainer.state`, which spawned processes hand back to their parent.
_OWN_RUN = "detmetrics_own_run_id"


class Job:
    """Logs each evaluation, and at the end of a fit hands over the best checkpoint.

    Attributes:
        has_fitted: For the callback to set. The tuner's trial fits never get that far.
    """

    def __init__(
        self, trainer: Any, options: AutologOptions, parent_address: Address | None
    ) -> None:
        self.has_fitted = False
        self._trainer, self._parent_address = trainer, parent_address
        self._recorder = Recorder("Lightning", options)
        self._recorder.own_run_id = getattr(trainer.state, _OWN_RUN, None)
        self._recorder.is_distributed = trainer.world_size > 1
        self._recorder.find_run = self._run
        self._pixels, self._undo = OriginalPixels(), ExitStack()
        self._reader: BatchReader | None = None
        self._weights: Weights | None = None
        self._is_finished = False
        if trainer.state.fn == "fit":
            self._undo.enter_context(watching_saves(trainer, self._recorder))
        if trainer.strategy.launcher and multiprocessing.parent_process():
            threading._register_atexit(self._fail_if_unfinished)  # type: ignore[attr-defined]

    def join_skipped_evaluations(self, callback: object) -> None:
        """A rank without batches gets no hooks, and the others would wait for its share."""

        def run_and_join(loop: Any, run: Method) -> Any:
            outputs = run()
            if loop.skip and callback in self._trainer.callbacks:  # The tuner takes it away.
                self.end_evaluation()
            return outputs

        for loop in evaluation_loops(self._trainer):
            self._undo.enter_context(wrap(loop, "run", partial(run_and_join, loop)))

    def check_gate(self) -> None:
        if self._recorder.options.gate:
            with self._recorder.guard():
                self._recorder.class_names = class_names(self._trainer)
            self._recorder.check_gate(self._recorder.class_names)

    def begin_evaluation(self, extract: Extract | None, box_format: str | None) -> None:
        if self._trainer.sanity_checking:
            return
        self._recorder.begin_evaluation()
        with self._recorder.guard():
            self._reader = BatchReader(
                self._trainer, self._recorder, self._pixels, extract, box_format
            )

    def begin_batch(self, batch: Any, loader: int) -> None:
        trainer = self._trainer
        # Only now, because a callback that averages weights swaps them in after the start.
        if self._reader and self._weights is None and trainer.state.fn == "fit":
            self._weights = Weights.of(trainer.lightning_module, trainer.global_step)
        self._tell(lambda reader: reader.begin_batch(batch, loader))

    def end_batch(self, outputs: Any, batch: Any) -> None:
        self._tell(lambda reader: reader.read_outputs(outputs, batch))

    def end_batches(self) -> None:
        self._tell(BatchReader.end_batches)

    def end_evaluation(self) -> None:
        if self._trainer.sanity_checking:
            return
        self._tell(BatchReader.end)
        self._close_reader()
        step = None
        with self._recorder.guard():
            self._recorder.class_names = class_names(self._trainer)
            step = logger_step(self._trainer)
        weights, self._weights = self._weights, None
        self._recorder.end_evaluation(step, weights=weights)

    def finish(self, *, failed: bool) -> None:
        self._is_finished = True
        self._close_reader()
        self._undo.close()
        if self.has_fitted and not failed:
            self._recorder.end_training(best_path(self._trainer))
        else:
            self._recorder.finish(failed=failed)
        setattr(self._trainer.state, _OWN_RUN, self._recorder.own_run_id)

    def _run(self) -> tuple[str | None, str | None]:
        """The logger's run, else the active one, here or in the process that spawned this one."""
        known = (logger_address(self._trainer), current_address(), self._parent_address)
        runs = ((each.run_id, each.tracking_uri) for each in known if each and each.run_id)
        return next(runs, (None, None))

    def _tell(self, event: Callable[[BatchReader], None]) -> None:
        if self._reader:
            with self._recorder.guard():
                event(self._reader)

    def _close_reader(self) -> None:
        self._tell(BatchReader.close)
        self._reader = None

    def _fail_if_unfinished(self) -> None:
        """For the exit of a spawned process: Lightning calls `on_exception` in the parent only."""
        if not self._is_finished:
            # The parent sends it once another rank has exited, and it would cut the uploads short.
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            self.finish(failed=True)
