"""An evaluation as a run's tags remember it: as the best, the checkpoint's, or a slot's."""

import math
from collections.abc import Mapping

import msgspec


class Standing(msgspec.Struct, omit_defaults=True):
    """An evaluation, and what it is ranked by.

    Attributes:
        timestamp: When it was logged. 0 in the tags of release 0.1.0.
        since: For the best: when the run began to be scored on this truth.
        file, truth_file: For a slot: the files of its evidence. By default `<slot>.npz`.
    """

    step: int
    mean_ap: float | None = msgspec.field(name="mAP")
    fingerprint: str
    timestamp: int = 0
    since: int = 0
    file: str = ""
    truth_file: str = ""

    @classmethod
    def read(cls, tags: Mapping[str, str], key: str) -> "Standing | None":
        return msgspec.json.decode(tags[key], type=cls) if key in tags else None

    def tag(self) -> str:
        return msgspec.json.encode(self).decode()

    @property
    def place(self) -> tuple[int, int]:
        """As in MLflow, the last is the newest at the highest step."""
        return self.step, self.timestamp

    def has_score_of(self, other: "Standing") -> bool:
        """Whether step and mAP agree: a step alone can have been logged twice."""
        ours, theirs = (-1 if each.mean_ap is None else each.mean_ap for each in (self, other))
        return self.step == other.step and math.isclose(ours, theirs, abs_tol=1e-9)

    def is_same(self, other: "Standing | None") -> bool:
        return other is not None and self.timestamp == other.timestamp and self.has_score_of(other)

    def beats(self, holder: "Standing | None") -> bool:
        """Whether to replace `holder`. Values on another truth are not ranked: the newer stands."""
        if holder is None or holder.fingerprint != self.fingerprint or holder.mean_ap is None:
            return True
        return self.mean_ap is not None and self.mean_ap > holder.mean_ap
