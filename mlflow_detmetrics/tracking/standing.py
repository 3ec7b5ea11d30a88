"""Which evaluation holds a place, such as "best", as a run's tags remember it."""

from collections.abc import Mapping

import msgspec

Score = tuple[int, float | None]  # Step and mAP: a step alone can have been logged twice.


class Standing(msgspec.Struct, omit_defaults=True):
    """`truth_file` is for a slot of evidence: the file that holds its truth."""

    step: int
    mean_ap: float | None = msgspec.field(name="mAP")
    fingerprint: str
    truth_file: str = ""

    @classmethod
    def read(cls, tags: Mapping[str, str], key: str) -> "Standing | None":
        return msgspec.json.decode(tags[key], type=cls) if key in tags else None

    @property
    def score(self) -> Score:
        return self.step, self.mean_ap

    def tag(self) -> str:
        return msgspec.json.encode(self).decode()

    def beats(self, holder: "Standing | None") -> bool:
        """Whether to replace `holder`. Values on another truth are not ranked: the newer stands."""
        if holder is None or holder.fingerprint != self.fingerprint or holder.mean_ap is None:
            return True
        return self.mean_ap is not None and self.mean_ap > holder.mean_ap
