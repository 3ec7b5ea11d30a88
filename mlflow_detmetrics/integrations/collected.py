"""The batches of the evaluation under way, and which of them can still be trusted."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..data.rows import Batch
from ..data.sampling import Sampling


class Series(NamedTuple):
    """What is scored as one: a split's shapes of one type."""

    prefix: str
    iou_type: str


class Collected:
    """One rank's share. `sampling` is by prefix."""

    def __init__(self) -> None:
        self.batches: dict[Series, list[Batch]] = defaultdict(list)
        self.sampling: dict[str, Sampling] = {}
        self._spoilt: set[tuple[str | None, str | None]] = set()

    def spoil(self, prefix: str | None, iou_type: str | None) -> None:
        """Give up on the series that match. None matches all."""
        self._spoilt.add((prefix, iou_type))

    def is_spoilt(self, series: Series) -> bool:
        return any(
            prefix in (None, series.prefix) and iou_type in (None, series.iou_type)
            for prefix, iou_type in self._spoilt
        )


def sound_series(shares: Sequence[Collected]) -> dict[Series, list[list[Batch]]]:
    """Each rank's batches of every series that no rank had trouble with."""
    return {
        series: [share.batches.get(series, []) for share in shares]
        for series in dict.fromkeys(series for share in shares for series in share.batches)
        if not any(share.is_spoilt(series) for share in shares)
    }
