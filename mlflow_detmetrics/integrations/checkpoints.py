"""Pairs a training's best checkpoint with the evaluation of those very weights."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..errors import examples
from ..tracking.logged_evaluation import LoggedEvaluation
from ..tracking.open_runs import open_runs
from ..tracking.run_logger import RunLogger
from .weights import Weights


class Evaluated(NamedTuple):
    logged: LoggedEvaluation
    logger: RunLogger
    weights: Weights

    def contradicts(self, other: "Evaluated") -> bool:
        """Whether both are of one step's weights, and nothing tells which one counts."""
        ours, theirs = self.logged.result, other.logged.result
        has_other_truth = ours.truth.fingerprint != theirs.truth.fingerprint
        has_other_weights = self.weights.samples is None and ours.summary != theirs.summary
        return self.weights.step == other.weights.step and (has_other_truth or has_other_weights)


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
        self._ambiguous: set[tuple[str, int]] = set()  # By prefix and the weights' step.
        self._evidence, self._forget_all = evidence, forget_all
        self.path: str | None = None
        self._best: Weights | None = None
        self._files: list[object] | None = None

    def evaluated(self, evaluation: Evaluated, *, is_definitive: bool = False) -> None:
        """A definitive one, of the saved file itself, replaces an earlier one of its step."""
        prefix, step = evaluation.logged.prefix, evaluation.weights.step
        if is_definitive:
            self._chosen.pop(prefix, None)
            self._ambiguous.discard((prefix, step))
        elif prefix in self._latest and evaluation.contradicts(self._latest[prefix]):
            self._ambiguous.add((prefix, step))
        self._latest[prefix] = evaluation
        self._pair()

    def saved_best(self, path: str, weights: Weights, *, may_change: bool) -> None:
        if self._best is None and not self._latest:
            self._forget_all()
        is_a_copy = self._best is weights  # The best under another name keeps its evaluations.
        self.path, self._best = _absolute(path), weights
        self._chosen = self._chosen if is_a_copy else {}
        self._files = None if may_change else _sizes_and_times(path)
        self._pair()

    def settle(self, path: str | None) -> None:
        """Take the framework's last word on which checkpoint is the best."""
        path = path and _absolute(path)
        has_changed = path and self._files is not None and self._files != _sizes_and_times(path)
        if path != self.path or has_changed:
            self.path, self._best, self._chosen = path, None, {}
            self._pair()

    def evaluation(self, prefix: str) -> Evaluated | str:
        """That of the best checkpoint, or else why there is none."""
        return self._doubt(prefix) or self._chosen[prefix]

    def _pair(self) -> None:
        for prefix, evaluation in self._latest.items():
            is_due = self._best is not None and evaluation.weights.step == self._best.step
            if is_due and self._doubt(prefix):
                self._chosen[prefix] = evaluation
            self._tell_run(prefix, evaluation)

    def _tell_run(self, prefix: str, latest: Evaluated) -> None:
        chosen = None if self._doubt(prefix) else self._chosen[prefix]
        state = chosen.logged.timestamp if chosen else None
        # Until this training saves a best, that from before a resume stands.
        if self._told.get(prefix, 0 if self._best else None) == state:
            return
        self._told[prefix] = state
        # Found anew, since the user may have finished the run's logger.
        with open_runs.logger((chosen or latest).logger.address) as logger:
            if chosen:
                logger.keep_as_checkpoint(chosen.logged, evidence=self._evidence)
            else:
                logger.forget_checkpoint(latest.logged.key)

    def _doubt(self, prefix: str) -> str | None:
        if self.path is None:
            return "the training has no best checkpoint. Have it save one when it evaluates"
        cause: str | None
        if self._best is None:
            cause = (
                "it was not saved as the best in this training, as happens after a resume, or it "
                "has changed since the recorder's saved_best was called. To register an earlier "
                "best, run `mlflow-detmetrics register` on the run that has its evaluation"
            )
        elif prefix not in self._chosen:
            known = examples(self._latest) or "none"
            cause = (
                f"it was saved at step {self._best.step}, where no {prefix} evaluation of its "
                f"weights is logged. The prefixes with evaluated weights are {known}"
            )
        elif (prefix, self._best.step) in self._ambiguous:
            cause = f"its step, {self._best.step}, has several {prefix} evaluations that differ"
        elif (cause := self._best.difference(self._chosen[prefix].weights)) is None:
            return None
        return f"no evaluation is known to be that of {self.path}: {cause}"


def _absolute(path: str) -> str:
    return path if "://" in path else str(Path(path).absolute())


def _sizes_and_times(path: str) -> list[object]:
    root = Path(path).absolute()
    files = sorted(filter(Path.is_file, [root, *root.rglob("*")]))
    return [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
