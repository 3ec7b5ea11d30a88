"""Decides which evaluations' evidence a run keeps: a few fixed slots, which are overwritten."""

import time
from collections.abc import Iterator

from ..api.evidence import Evidence, pack_evidence
from .entry import Entry
from .parcel import Parcel
from .standing import Standing

SLOTS = "last", "best", "checkpoint"
REFRESH_SECONDS = 180.0


class Slots:
    """The evidence that is still to be packed. It never holds more than one entry per slot."""

    def __init__(self) -> None:
        self._pending: dict[tuple[str, str], Entry] = {}
        self._best: dict[str, Standing] = {}
        self._due_at = 0.0

    def offer(self, entry: Entry, *, is_last: bool) -> None:
        standing = Standing(0, entry.result.summary["mAP"], entry.result.truth.fingerprint)
        if standing.beats(self._best.get(entry.prefix)):
            self._best[entry.prefix] = standing
            self.fill("best", entry)
        if is_last:
            self.fill("last", entry)

    def fill(self, slot: str, entry: Entry) -> None:
        self._pending[entry.prefix, slot] = entry

    def seconds_until_due(self) -> float | None:
        """None if nothing is pending."""
        return max(self._due_at - time.monotonic(), 0) if self._pending else None

    def parcels(self) -> Iterator[Parcel]:
        """Pack everything that is pending."""
        packed: dict[Entry, Evidence] = {}
        for prefix, slot in list(self._pending):
            self._due_at = time.monotonic() + REFRESH_SECONDS
            entry = self._pending.pop((prefix, slot))
            truth, predictions = packed[entry] = packed.get(entry) or pack_evidence(entry.result)
            yield entry.parcel(kind="evidence", slot=slot, evidence=predictions, truth=truth)
