"""A prefix's evaluations in the order in which they were logged, whenever they arrive.

It joins what the run has with what still waits in the spool. Steps, the best and the checkpoint
all follow from that order, so they come out the same after any outage, refusal or retry.
"""

import bisect
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate

from mlflow import MlflowClient
from mlflow.entities import Run
from msgspec.structs import replace

from . import keys
from .arrivals import Lookup, arrived
from .delivery.uploads import Checkpoint, Numbers, Part, now
from .metric_root import has_prefix, metric_root
from .records import BELOW_ALL_STEPS, Progress, Record

ROLES = "last", "best", "checkpoint"  # For which a run keeps an evaluation's evidence.
_CLOCK_SLACK = 1000  # In milliseconds.


class History:
    """The evaluations under one prefix of a run.

    Attributes:
        root: What its metric keys begin with.
        evaluations: Oldest first. One whose truth is not known has no fingerprint.
        checkpoint: The kept checkpoint's. It has no fingerprint if that was never evaluated.
    """

    def __init__(
        self,
        client: MlflowClient,
        run: Run,
        prefix: str,
        waiting: Iterable[Part],
        lookup: Lookup = arrived,
    ) -> None:
        self.prefix, self._tags, waiting = prefix, run.data.tags, list(waiting)
        self._present = max([now() + _CLOCK_SLACK, *(part.timestamp for part in waiting)])
        self.root = metric_root(client, run, prefix, waiting)
        is_new = self.root != prefix and not has_prefix(run, prefix)
        self._remembered = [] if is_new else lookup(client, run, prefix)
        self._arrived = list(self._remembered)
        self.evaluations, self._waiting = self._in_order(waiting)
        self._positions: dict[int, list[int]] = defaultdict(list)
        for at, each in enumerate(self.evaluations):
            self._positions[each.timestamp].append(at)
        self._progress = self._fold(run)
        self._newest_arrival = max(map(self._position, self._arrived), default=0)
        marks = [self.record_of(part) for part in waiting if isinstance(part, Checkpoint)]
        known = [*marks, self._tagged("checkpoint") or self.kept(run).get("checkpoint")]
        self.checkpoint = max(filter(None, known), key=self.age, default=None)

    @property
    def best(self) -> Record | None:
        return self._progress[-1].best if self._progress else None

    @property
    def last(self) -> Record | None:
        """The newest at the highest step."""
        highest = self._progress[-1].highest if self._progress else None
        return next((each for each in reversed(self.evaluations) if each.step == highest), None)

    def age(self, each: Record | Part) -> tuple[bool, int]:
        """Sorts oldest first. What a clock ahead of ours has stamped came before our own."""
        return each.timestamp <= self._present, each.timestamp

    def arrive(self, record: Record) -> tuple[Progress, Progress, Record]:
        """Take note of an arrival. Return the state then, and at the newest one, and that one."""
        at, point = self._position(record), replace(record, fingerprint="")
        if point not in self._remembered:
            self._remembered.append(point)
        newest = self._newest_arrival = max(self._newest_arrival, at)
        return self._progress[at], self._progress[newest], self.evaluations[newest]

    def record_of(self, part: Part) -> Record:
        """If its numbers are lost, it comes after the evaluations that were logged before it."""
        if (step := part.step) is None:
            twins = (self.evaluations[at] for at in self._positions.get(part.timestamp, ()))
            place = bisect.bisect(self.evaluations, self.age(part), key=self.age)
            earlier = self.evaluations[:place]
            twin = next((each for each in twins if _is_of(part, each)), None)
            step = twin.step if twin else max((each.step for each in earlier), default=-1) + 1
        return Record(step, part.mean_ap, part.fingerprint, part.timestamp)

    def kept(self, run: Run) -> dict[str, Record]:
        """The evaluations whose evidence `run` has, by role."""
        tags = {role: keys.evidence_tag(self.prefix, role) for role in ROLES}
        held = {role: Record.read(run.data.tags, tag) for role, tag in tags.items()}
        return {role: self._dated(each) for role, each in held.items() if each is not None}

    def _position(self, record: Record) -> int:
        positions = self._positions[record.timestamp]
        return next(at for at in positions if self.evaluations[at].has_score_of(record))

    def _known(self) -> list[Record]:
        """What the run has. Those since its best's truth began, and not above it, share that."""
        if (best := self._tagged("best")) is None:
            return self._arrived
        since, highest = best.since or best.timestamp, best.mean_ap or 0
        return [best] + [
            replace(each, fingerprint=best.fingerprint)
            if each.timestamp >= since and (each.mean_ap or 0) <= highest
            else each
            for each in self._arrived
            if not each.is_same(best)
        ]

    def _in_order(self, waiting: list[Part]) -> tuple[list[Record], set[int]]:
        """The evaluations, and the positions of those that wait."""
        known: dict[int, list[Record]] = defaultdict(list)
        for each in self._known():
            known[each.timestamp].append(each)
        parts = []
        for part in waiting:
            if isinstance(part, Numbers) and part.metrics.keys() & keys.EVALUATION_KEYS:
                twin = next((each for each in known[part.timestamp] if _is_of(part, each)), None)
                known[part.timestamp] = [each for each in known[part.timestamp] if each is not twin]
                parts.append(replace(part, step=twin.step) if twin else part)
        everything: list[Record | Part] = [e for group in known.values() for e in group]
        everything = sorted([*everything, *parts], key=lambda e: (self.age(e), e.mean_ap or 0))
        evaluations, following = list[Record](), 0
        for item in everything:
            step = following if item.step is None else item.step
            following = max(following, step + 1) if evaluations else step + 1
            evaluations.append(Record(step, item.mean_ap, item.fingerprint, item.timestamp))
        return evaluations, {at for at, each in enumerate(everything) if isinstance(each, Part)}

    def _fold(self, run: Run) -> list[Progress]:
        # A point above our own highest step is one that other code has logged under our key.
        tagged = int(self._tags.get(keys.tag_key(self.prefix, "last_step"), BELOW_ALL_STEPS))
        our_highest = max([tagged, *(each.step for each in self.kept(run).values())])

        def after(before: Progress, at: int) -> Progress:
            progress = before.after(each := self.evaluations[at])
            is_ours = at in self._waiting or each.step <= our_highest
            return progress if is_ours else progress._replace(highest=before.highest)

        return list(accumulate(range(len(self.evaluations)), after, initial=Progress()))[1:]

    def _tagged(self, name: str) -> Record | None:
        record = Record.read(self._tags, keys.tag_key(self.prefix, name))
        return record and self._dated(record)

    def _dated(self, record: Record) -> Record:
        if record.timestamp:
            return record
        twins = (each.timestamp for each in self._arrived if each.has_score_of(record))
        return replace(record, timestamp=min(twins, default=0))


def _is_of(part: Part, each: Record) -> bool:
    """For two of one timestamp: processes can log in the same millisecond."""
    step = each.step if part.step is None else part.step
    return each.has_score_of(Record(step, part.mean_ap, ""))
