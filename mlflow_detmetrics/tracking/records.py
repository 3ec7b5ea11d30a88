"""An evaluation as a run's tags remember it: as the last, the best or the checkpoint's."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

BELOW_ALL_STEPS = -(2**63)


class Record(msgspec.Struct, omit_defaults=True):
    """An evaluation, and what it is ranked by.

    Attributes:
        timestamp: When it was logged. 0 in the tags of release 0.1.0.
        since: For the best: when the run began to be scored on this truth.
        file, truth_file: Of its evidence, if that is kept. By default `best.npz` and so on.
    """

    step: int
    mean_ap: float | None = msgspec.field(name="mAP")
    fingerprint: str
    timestamp: int = 0
    since: int = 0
    file: str = ""
    truth_file: str = ""

    @classmethod
    def read(cls, tags: Mapping[str, str], key: str) -> "Record | None":
        return msgspec.json.decode(tags[key], type=cls) if key in tags else None

    def tag(self) -> str:
        return msgspec.json.encode(self).decode()

    @property
    def place(self) -> tuple[int, int]:
        """As in MLflow, the last is the newest at the highest step."""
        return self.step, self.timestamp

    def has_score_of(self, other: "Record") -> bool:
        """Whether step and mAP agree: a step alone can have been logged twice."""
        ours, theirs = (-1 if each.mean_ap is None else each.mean_ap for each in (self, other))
        return self.step == other.step and math.isclose(ours, theirs, abs_tol=1e-9)

    def is_same(self, other: "Record | None") -> bool:
        return other is not None and self.timestamp == other.timestamp and self.has_score_of(other)

    def beats(self, best: "Record | None") -> bool:
        """Whether to replace `best`. Values on another truth are not ranked: the newer wins."""
        if best is None or best.fingerprint != self.fingerprint or best.mean_ap is None:
            return True
        return self.mean_ap is not None and self.mean_ap > best.mean_ap


class Progress(NamedTuple):
    """The best evaluation and the highest step so far."""

    best: Record | None = None
    highest: int = BELOW_ALL_STEPS

    @property
    def next_step(self) -> int:
        return 0 if self.highest == BELOW_ALL_STEPS else self.highest + 1

    def after(self, record: Record) -> "Progress":
        """One whose truth is not known cannot be the best."""
        best = self.best
        if record.fingerprint and record.beats(best):
            since = record.timestamp
            if best and best.fingerprint == record.fingerprint:
                since = min(best.since, since)
            best = replace(record, since=since)
        return Progress(best, max(self.highest, record.step))
