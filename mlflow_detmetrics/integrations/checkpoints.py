"""Pairs a training's best checkpoint with the evaluation of those very weights."""

from pathlib import Path
from typing import NamedTuple

from ..tracking.entry import Entry
from ..tracking.logbook import Logbook
from ..tracking.logging import logbook_for
from .weights import Weights


class Evaluated(NamedTuple):
    entry: Entry
    logbook: Logbook
    weights: Weights


class Checkpoints:
    """Holds, for each prefix, the latest evaluation and that of the best checkpoint.

    Frameworks save either before or after they evaluate, so the two can come in either order.
    """

    def __init__(self) -> None:
        self._latest: dict[str, Evaluated] = {}
        self._chosen: dict[str, Evaluated] = {}
        self._path: str | None = None
        self.best: Weights | None = None

    def evaluated(self, evaluation: Evaluated) -> None:
        self._latest[evaluation.entry.prefix] = evaluation
        self._pair()

    def saved_best(self, path: str | Path, weights: Weights) -> None:
        self._path, self.best, self._chosen = str(path), weights, {}
        self._pair()

    def settle(self, path: str | None) -> None:
        """Take the framework's last word on which checkpoint is the best."""
        if path != self._path:
            self._path, self.best, self._chosen = path, None, {}

    def keep_evidence(self) -> None:
        for prefix, (entry, logbook, _) in self._chosen.items():
            if self._doubt(prefix) is None:  # Anew, since the user may have finished that logbook.
                logbook_for(logbook.courier.address).keep_as_checkpoint(entry)

    def evaluation(self, prefix: str) -> Evaluated | str:
        """That of the best checkpoint, or else why there is none."""
        return self._doubt(prefix) or self._chosen[prefix]

    def _pair(self) -> None:
        for prefix, evaluation in self._latest.items():
            is_due = self.best is not None and evaluation.weights.step == self.best.step
            if is_due and self._doubt(prefix):
                self._chosen[prefix] = evaluation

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
