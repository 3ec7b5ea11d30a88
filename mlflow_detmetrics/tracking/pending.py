"""What a process keeps of its evaluations under one prefix, and has still to draw and pack."""

import threading
import time
from collections import deque
from collections.abc import Iterator

from .background import without_forks
from .delivery.spool import Queue
from .delivery.uploads import Files
from .logged_evaluation import LoggedEvaluation
from .records import Progress, Record

# Pictures are most of a run's requests and bytes, so a long run does not get them at every step.
_STEPS_ALL_IN_SLIDER, _LATER_STRIDE = 100, 10
_FIRST_ROOTS, _SECONDS_BETWEEN_ROOTS = 3, 300


class Pending:
    """A newer evaluation takes the place of one that is still to be drawn, so nothing piles up.

    Attributes:
        last, checkpoint: The evaluations at the highest step, and of the kept checkpoint.
    """

    def __init__(self) -> None:
        self.last: LoggedEvaluation | None = None
        self.checkpoint: LoggedEvaluation | None = None
        self._progress = Progress()
        self._in_slider: int | None = None  # These two are timestamps.
        self._in_root: tuple[int, bool] | None = None
        self._steps = self._roots = 0
        self._root_time = 0.0
        self._unpacked: deque[tuple[LoggedEvaluation, list[str]]] = deque()
        self._spooled: dict[str, str] = {}  # By role, the name of its upload.
        self._packing = threading.Lock()

    @property
    def featured(self) -> LoggedEvaluation | None:
        """The evaluation that the report and the root's files describe."""
        return self.checkpoint or self.last

    @property
    def _for_root(self) -> tuple[int, bool] | None:
        featured = self.featured
        return (featured.timestamp, self.checkpoint is not None) if featured else None

    def add(self, evaluation: LoggedEvaluation) -> None:
        result, before = evaluation.result, self._progress
        step = before.next_step if evaluation.step is None else evaluation.step
        self._progress = before.after(Record(step, result.summary["mAP"], result.truth.fingerprint))
        is_best, is_last = self._progress.best is not before.best, step >= before.highest
        # In a resumed run, a step that was left to us is higher than we can know here.
        if self.last and self.last.step is None and evaluation.step is not None:
            self._spooled["perhaps last"] = self._spooled.get("last", "")
        if evaluation.options.evidence and (roles := ["best"] * is_best + ["last"] * is_last):
            self._unpacked.append((evaluation, roles))
        self.last, self._steps = evaluation if is_last else self.last, self._steps + is_last

    def keep_as_checkpoint(self, evaluation: LoggedEvaluation | None, *, evidence: bool) -> None:
        if evaluation and evidence:
            self._unpacked.append((evaluation, ["checkpoint"]))
        self.checkpoint = evaluation

    def spool_evidence(self, queue: Queue) -> bool:
        """Pack what has gained a role, drop what has lost them all, and say if there was any."""
        with self._packing:
            has_work = bool(self._unpacked)
            while self._unpacked:
                evaluation, roles = self._unpacked.popleft()
                with without_forks():
                    upload = evaluation.evidence(roles)
                before = set(self._spooled.values())
                self._spooled |= dict.fromkeys(roles, queue.put(upload))
                for name in before - {"", *self._spooled.values()}:
                    queue.remove(name)
        return has_work

    def seconds_until_root(self) -> float | None:
        """Until the root's files are to be replaced. `None` while they are up to date."""
        if self._for_root in (None, self._in_root):
            return None
        left = self._root_time + _SECONDS_BETWEEN_ROOTS - time.monotonic()
        return max(left, 0) if self._roots >= _FIRST_ROOTS else 0

    def undrawn(self, *, closing: bool) -> Iterator[Files]:
        """The last evaluation's pictures and the featured one's files, if they are new and due."""
        shown = self._for_root  # Read first, so that one that comes meanwhile stays due.
        last, featured, of_checkpoint = self.last, self.featured, self.checkpoint is not None
        if for_root := self.seconds_until_root() == 0 and not closing:
            self._in_root = shown
            self._roots, self._root_time = self._roots + 1, time.monotonic()
        is_shown = closing or self._steps <= _STEPS_ALL_IN_SLIDER or not self._steps % _LATER_STRIDE
        if last and last.timestamp != self._in_slider and is_shown:
            self._in_slider, is_both = last.timestamp, for_root and featured is last
            of_kept = of_checkpoint and featured is last
            yield last.files(for_slider=True, for_root=is_both, of_checkpoint=of_kept)
            for_root = for_root and not is_both
        if featured and (for_root or closing):
            yield featured.files(for_root=True, of_checkpoint=of_checkpoint, final=closing)
