"""The batches of the evaluation under way, and which of them can still be trusted."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..inputs.batches.rows import Batch
from ..inputs.batches.sampling import Sampling
from ..inputs.batches.snapshots import Camera
from ..shapes import ShapeKind


class Series(NamedTuple):
    """What is scored as one: a split's shapes of one kind."""

    prefix: str
    shape: ShapeKind


class Collected:
    """One rank's share. `sampling` and the images that are `left_out` are by prefix."""

    def __init__(self) -> None:
        self.batches: dict[Series, list[Batch]] = defaultdict(list)
        self.sampling: dict[str, Sampling] = {}
        self.cameras: dict[Series, Camera] = {}
        self.left_out: Counter[str] = Counter()
        self._failed: set[tuple[str | None, ShapeKind | None]] = set()

    @property
    def is_tried(self) -> bool:
        return bool(self.batches or self._failed)

    def take(self, other: "Collected") -> None:
        self.batches.update(other.batches)
        self._failed |= other._failed

    def give_up(self, prefix: str | None, shape: ShapeKind | None) -> None:
        """Give up on the series that match. None matches all."""
        self._failed.add((prefix, shape))

    def has_failed(self, series: Series) -> bool:
        return any(
            prefix in (None, series.prefix) and shape in (None, series.shape)
            for prefix, shape in self._failed
        )


def sound_series(shares: Sequence[Collected]) -> dict[Series, list[list[Batch]]]:
    """Each rank's batches of every series that no rank had trouble with."""
    return {
        series: [share.batches.get(series, []) for share in shares]
        for series in dict.fromkeys(series for share in shares for series in share.batches)
        if not any(share.has_failed(series) for share in shares)
    }
