"""A prefix's evaluations in the order in which they were logged, whenever they arrive.

It joins what the run has with what still waits in the spool. Steps, the best and the checkpoint
all follow from that order, so they come out the same after any outage, refusal or retry.
"""

from collections.abc import Iterable

from mlflow import MlflowClient
from mlflow.entities import Run
from msgspec.structs import replace

from . import keys
from .delivery.uploads import Checkpoint, Numbers, Part, now
from .standing import Standing

SLOTS = "last", "best", "checkpoint"
_BELOW_ALL_STEPS = -(2**63)


class Timeline:
    """The evaluations under one prefix of a run.

    Attributes:
        evaluations: Oldest first. One whose truth is not known has no fingerprint.
        newest_arrival: The timestamp of the newest one that the run has.
        checkpoint: The kept checkpoint's. It has no fingerprint if that was never evaluated.
    """

    def __init__(
        self, client: MlflowClient, run: Run, prefix: str, waiting: Iterable[Part]
    ) -> None:
        self.prefix, self._tags = prefix, run.data.tags
        self._arrived = _arrived(client, run, prefix)
        self.newest_arrival = max(self._arrived, default=0)
        waiting = list(waiting)
        self._waiting = {
            part.timestamp: part
            for part in waiting
            if isinstance(part, Numbers) and part.metrics.keys() & keys.EVALUATION_KEYS
        }
        self.evaluations = self._in_order()
        self._steps = {each.timestamp: each.step for each in self.evaluations}
        self._so_far = self._fold()
        marks = [self.standing_of(part) for part in waiting if isinstance(part, Checkpoint)]
        known = filter(
            None, [*marks, self._tagged("checkpoint"), self.slots(run).get("checkpoint")]
        )
        self.checkpoint = max(known, key=lambda each: each.timestamp, default=None)

    @property
    def best(self) -> Standing | None:
        return self._so_far[self.evaluations[-1].timestamp][0] if self.evaluations else None

    @property
    def last(self) -> Standing | None:
        """The newest at the highest step."""
        highest = self._so_far[self.evaluations[-1].timestamp][1] if self.evaluations else None
        return next((each for each in reversed(self.evaluations) if each.step == highest), None)

    def until(self, timestamp: int) -> tuple[Standing | None, int]:
        """The best evaluation and the highest step, as they were once that one was logged."""
        return self._so_far[timestamp]

    def standing_of(self, part: Part) -> Standing:
        following = max(self._steps.values(), default=-1) + 1
        step = self._steps.get(part.timestamp, following) if part.step is None else part.step
        return Standing(step, part.mean_ap, part.fingerprint, part.timestamp)

    def slots(self, run: Run) -> dict[str, Standing]:
        """The evaluations whose evidence `run` has."""
        tags = {slot: keys.evidence_tag(self.prefix, slot) for slot in SLOTS}
        held = {slot: Standing.read(run.data.tags, tag) for slot, tag in tags.items()}
        return {slot: self._dated(each) for slot, each in held.items() if each is not None}

    def _in_order(self) -> list[Standing]:
        known, holder = dict(self._arrived), self._tagged("best")
        if holder is not None:
            since, highest = holder.since or holder.timestamp, holder.mean_ap or 0
            for timestamp, each in known.items():
                if timestamp >= since and (each.mean_ap or 0) <= highest:
                    known[timestamp] = replace(each, fingerprint=holder.fingerprint)
            known[holder.timestamp] = holder
        # What a clock that is ahead of ours has stamped was still logged before our own.
        present = now()
        order = sorted(
            known.keys() | self._waiting.keys(),
            key=lambda at: (at <= present or at in self._waiting, at),
        )
        evaluations, following = list[Standing](), 0
        for timestamp in order:
            if (part := self._waiting.get(timestamp)) is None:
                each = known[timestamp]
            else:
                given = known[timestamp].step if timestamp in known else following
                step = given if part.step is None else part.step
                each = Standing(step, part.mean_ap, part.fingerprint, timestamp)
            following = each.step + 1 if not evaluations else max(following, each.step + 1)
            evaluations.append(each)
        return evaluations

    def _fold(self) -> dict[int, tuple[Standing | None, int]]:
        so_far, best, highest = {}, None, _BELOW_ALL_STEPS
        # A point above our own highest step is one that other code has logged under our key.
        our_highest = int(self._tags.get(keys.tag_key(self.prefix, "last_step"), highest))
        for each in self.evaluations:
            if each.fingerprint and each.beats(best):
                goes_on = best is not None and best.fingerprint == each.fingerprint
                best = replace(each, since=best.since if best and goes_on else each.timestamp)
            if each.timestamp in self._waiting or each.step <= our_highest:
                highest = max(highest, each.step)
            so_far[each.timestamp] = best, highest
        return so_far

    def _tagged(self, name: str) -> Standing | None:
        standing = Standing.read(self._tags, keys.tag_key(self.prefix, name))
        return standing and self._dated(standing)

    def _dated(self, standing: Standing) -> Standing:
        if standing.timestamp:
            return standing
        twins = (at for at, each in sorted(self._arrived.items()) if each.has_score_of(standing))
        return replace(standing, timestamp=next(twins, 0))


def _arrived(client: MlflowClient, run: Run, prefix: str) -> dict[int, Standing]:
    """By timestamp, the evaluations whose numbers the run has."""
    return {
        point.timestamp: Standing(
            point.step, point.value if name == "mAP" else None, "", point.timestamp
        )
        for name in keys.EVALUATION_KEYS
        if (key := f"{prefix}/{name}") in run.data.metrics
        for point in client.get_metric_history(run.info.run_id, key)
    }
