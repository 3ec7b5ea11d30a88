"""Pairs a training's best checkpoint with the evaluation of those very weights."""

from collections.abc import Callable
from typing import NamedTuple

from ..tracking.logged_evaluation import LoggedEvaluation
from ..tracking.open_runs import open_runs
from ..tracking.run_logger import RunLogger
from .weights import Weights


class Evaluated(NamedTuple):
    logged: LoggedEvaluation
    logger: RunLogger
    weights: Weights


class Checkpoints:
    """Holds, for each prefix, the latest evaluation and that of the best checkpoint.

    Frameworks save either before or after they evaluate, so the two can come in either order. The
    run is told of each change at once, so that it is right even if the job is then killed.
    """

    def __init__(self, *, evidence: bool, forget_all: Callable[[], None]) -> None:
        """`forget_all` tells the run that no evaluation it has is of the best checkpoint."""
        self._latest: dict[str, Evaluated] = {}
        self._chosen: dict[str, Evaluated] = {}
        self._told: dict[str, int | None] = {}  # The timestamp of the evaluation, if any.
        self._path: str | None = None
        self._evidence, self._forget_all = evidence, forget_all
        self.best: Weights | None = None

    def evaluated(self, evaluation: Evaluated, *, is_definitive: bool = False) -> None:
        """A definitive one, of the saved file itself, replaces an earlier one of its step."""
        self._latest[evaluation.logged.prefix] = evaluation
        if is_definitive:
            self._chosen.pop(evaluation.logged.prefix, None)
        self._pair()

    def saved_best(self, path: str, weights: Weights) -> None:
        if self.best is None and not self._latest:
            self._forget_all()
        self._path, self.best, self._chosen = path, weights, {}
        self._pair()

    def settle(self, path: str | None) -> None:
        """Take the framework's last word on which checkpoint is the best."""
        if path != self._path:
            self._path, self.best, self._chosen = path, None, {}
            self._pair()

    def evaluation(self, prefix: str) -> Evaluated | str:
        """That of the best checkpoint, or else why there is none."""
        return self._doubt(prefix) or self._chosen[prefix]

    def _pair(self) -> None:
        for prefix, evaluation in self._latest.items():
            is_due = self.best is not None and evaluation.weights.step == self.best.step
            if is_due and self._doubt(prefix):
                self._chosen[prefix] = evaluation
            self._tell_run(prefix, evaluation)

    def _tell_run(self, prefix: str, latest: Evaluated) -> None:
        chosen = None if self._doubt(prefix) else self._chosen[prefix]
        state = chosen.logged.timestamp if chosen else None
        # Until this training saves a best, that from before a resume stands.
        if self._told.get(prefix, 0 if self.best else None) == state:
            return
        self._told[prefix] = state
        # Found anew, since the user may have finished the run's logger.
        with open_runs.logger((chosen or latest).logger.address) as logger:
            if chosen:
                logger.keep_as_checkpoint(chosen.logged, evidence=self._evidence)
            else:
                logger.forget_checkpoint(latest.logged.key)

    def _doubt(self, prefix: str) -> str | None:
        if self._path is None:
            return "the training has no best checkpoint. Have it save one when it evaluates"
        cause: str | None
        if self.best is None:
            cause = "it was not saved as the best in this training, as happens after a resume"
        elif prefix not in self._chosen:
            cause = f"it was saved at step {self.best.step}, where no {prefix} evaluation is logged"
        elif (cause := self.best.difference(self._chosen[prefix].weights)) is None:
            return None
        return f"no evaluation is known to be that of {self._path}: {cause}"
