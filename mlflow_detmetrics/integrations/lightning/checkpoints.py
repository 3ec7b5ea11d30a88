"""Follows what a Lightning `Trainer` saves."""

from contextlib import AbstractContextManager
from typing import Any

from ..recorder import Recorder
from ..weights import sampled
from ..wrapping import Method, wrap


def best_path(trainer: Any) -> str | None:
    """The best of the first `ModelCheckpoint` with a monitor, or else the first one's latest."""
    savers = [each for each in trainer.checkpoint_callbacks if hasattr(each, "best_model_path")]
    rankers = [each for each in savers if each.save_top_k != 0]
    if rankers:
        return next((each for each in rankers if each.monitor), rankers[0]).best_model_path or None
    return next((each.last_model_path for each in savers if each.last_model_path), None)


def watching_saves(trainer: Any, recorder: Recorder) -> AbstractContextManager[Any]:
    """No hook is told the path, or sees the weights after every other hook has had its turn."""

    def save_checkpoint(
        save: Method, checkpoint: Any, filepath: Any, *args: Any, **kwargs: Any
    ) -> None:
        weights = None
        with recorder.guard():  # Before saving, which under some strategies takes it apart.
            weights = sampled(checkpoint.get("state_dict", {}).items(), trainer.global_step)
        save(checkpoint, filepath, *args, **kwargs)
        with recorder.guard():
            if weights and str(filepath) == best_path(trainer):
                recorder.saved_best(filepath, weights, may_change=True)  # It can save on a thread.

    return wrap(trainer.strategy, "save_checkpoint", save_checkpoint)
