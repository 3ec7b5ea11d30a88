"""A prefix's evaluations in the order in which they were logged, whenever they arrive.

It joins what the run has with what still waits in the spool. Steps, the best and the checkpoint
all follow from that order, so they come out the same after any outage, refusal or retry.
"""

import bisect
import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from mlflow import MlflowClient
from mlflow.entities import Run
from msgspec.structs import replace

from . import keys
from .delivery.uploads import Checkpoint, Numbers, Part, now
from .standing import Standing

SLOTS = "last", "best", "checkpoint"
_BELOW_ALL_STEPS = -(2**63)
_CLOCK_SLACK = 1000  # In milliseconds.


class SoFar(NamedTuple):
    """The best evaluation and the highest step, as they were at one point of a timeline."""

    best: Standing | None = None
    highest: int = _BELOW_ALL_STEPS


class Timeline:
    """The evaluations under one prefix of a run.

    Attributes:
        evaluations: Oldest first. One whose truth is not known has no fingerprint.
        checkpoint: The kept checkpoint's. It has no fingerprint if that was never evaluated.
    """

    def __init__(
        self, client: MlflowClient, run: Run, prefix: str, waiting: Iterable[Part]
    ) -> None:
        self.prefix, self._tags, waiting = prefix, run.data.tags, list(waiting)
        self._present = max([now() + _CLOCK_SLACK, *(part.timestamp for part in waiting)])
        self._arrived = _arrived(client, run, prefix)
        self.evaluations, self._waiting = self._in_order(waiting)
        self._positions: dict[int, list[int]] = defaultdict(list)
        for at, each in enumerate(self.evaluations):
            self._positions[each.timestamp].append(at)
        self._so_far = self._fold(run)
        self._newest_arrival = max(map(self._position, self._arrived), default=0)
        marks = [self.standing_of(part) for part in waiting if isinstance(part, Checkpoint)]
        known = [*marks, self._tagged("checkpoint") or self.slots(run).get("checkpoint")]
        self.checkpoint = max(filter(None, known), key=self.age, default=None)

    @property
    def best(self) -> Standing | None:
        return self._so_far[-1].best if self._so_far else None

    @property
    def last(self) -> Standing | None:
        """The newest at the highest step."""
        highest = self._so_far[-1].highest if self._so_far else None
        return next((each for each in reversed(self.evaluations) if each.step == highest), None)

    def age(self, each: Standing | Part) -> tuple[bool, int]:
        """Sorts oldest first. What a clock ahead of ours has stamped came before our own."""
        return each.timestamp <= self._present, each.timestamp

    def arrive(self, standing: Standing) -> tuple[SoFar, SoFar, Standing]:
        """Take note of an arrival. Return the state then, and at the newest one, and that one."""
        at = self._position(standing)
        newest = self._newest_arrival = max(self._newest_arrival, at)
        return self._so_far[at], self._so_far[newest], self.evaluations[newest]

    def standing_of(self, part: Part) -> Standing:
        """If its numbers are lost, it comes after the evaluations that were logged before it."""
        if (step := part.step) is None:
            twins = (self.evaluations[at] for at in self._positions.get(part.timestamp, ()))
            earlier = self.evaluations[
                : bisect.bisect(self.evaluations, self.age(part), key=self.age)
            ]
            twin = next((each for each in twins if _is_of(part, each)), None)
            step = twin.step if twin else max((each.step for each in earlier), default=-1) + 1
        return Standing(step, part.mean_ap, part.fingerprint, part.timestamp)

    def slots(self, run: Run) -> dict[str, Standing]:
        """The evaluations whose evidence `run` has."""
        tags = {slot: keys.evidence_tag(self.prefix, slot) for slot in SLOTS}
        held = {slot: Standing.read(run.data.tags, tag) for slot, tag in tags.items()}
        return {slot: self._dated(each) for slot, each in held.items() if each is not None}

    def _position(self, standing: Standing) -> int:
        positions = self._positions[standing.timestamp]
        return next(at for at in positions if self.evaluations[at].has_score_of(standing))

    def _known(self) -> list[Standing]:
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

    def _in_order(self, waiting: list[Part]) -> tuple[list[Standing], set[int]]:
        """The evaluations, and the positions of those that wait."""
        known: dict[int, list[Standing]] = defaultdict(list)
        for each in self._known():
            known[each.timestamp].append(each)
        parts = []
        for part in waiting:
            if isinstance(part, Numbers) and part.metrics.keys() & keys.EVALUATION_KEYS:
                twin = next((each for each in known[part.timestamp] if _is_of(part, each)), None)
                known[part.timestamp] = [each for each in known[part.timestamp] if each is not twin]
                parts.append(replace(part, step=twin.step) if twin else part)
        everything: list[Standing | Part] = [e for group in known.values() for e in group]
        everything = sorted([*everything, *parts], key=lambda e: (self.age(e), e.mean_ap or 0))
        evaluations, following = list[Standing](), 0
        for entry in everything:
            step = following if entry.step is None else entry.step
            following = max(following, step + 1) if evaluations else step + 1
            evaluations.append(Standing(step, entry.mean_ap, entry.fingerprint, entry.timestamp))
        return evaluations, {at for at, each in enumerate(everything) if isinstance(each, Part)}

    def _fold(self, run: Run) -> list[SoFar]:
        # A point above our own highest step is one that other code has logged under our key.
        tagged = int(self._tags.get(keys.tag_key(self.prefix, "last_step"), _BELOW_ALL_STEPS))
        our_highest = max([tagged, *(each.step for each in self.slots(run).values())])

        def after(before: SoFar, at: int) -> SoFar:
            (best, highest), each = before, self.evaluations[at]
            if each.fingerprint and each.beats(best):
                goes_on = best is not None and best.fingerprint == each.fingerprint
                since = min(best.since, each.timestamp) if best and goes_on else each.timestamp
                best = replace(each, since=since)
            is_ours = at in self._waiting or each.step <= our_highest
            return SoFar(best, max(highest, each.step) if is_ours else highest)

        return list(accumulate(range(len(self.evaluations)), after, initial=SoFar()))[1:]

    def _tagged(self, name: str) -> Standing | None:
        standing = Standing.read(self._tags, keys.tag_key(self.prefix, name))
        return standing and self._dated(standing)

    def _dated(self, standing: Standing) -> Standing:
        if standing.timestamp:
            return standing
        twins = (each.timestamp for each in self._arrived if each.has_score_of(standing))
        return replace(standing, timestamp=min(twins, default=0))


def _is_of(part: Part, each: Standing) -> bool:
    """For two of one timestamp: processes can log in the same millisecond."""
    step = each.step if part.step is None else part.step
    return each.has_score_of(Standing(step, part.mean_ap, ""))


def _arrived(client: MlflowClient, run: Run, prefix: str) -> list[Standing]:
    """The evaluations whose numbers the run has."""
    points = {
        (point.timestamp, point.step, point.value if name == "mAP" else None)
        for name in keys.EVALUATION_KEYS
        if (key := f"{prefix}/{name}") in run.data.metrics
        for point in client.get_metric_history(run.info.run_id, key)
    }
    return [
        Standing(step, mean_ap, "", timestamp)
        for timestamp, step, mean_ap in sorted(points, key=lambda point: point[:2])
        if not math.isnan(mean_ap or 0)
    ]
