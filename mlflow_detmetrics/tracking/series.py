"""What a process keeps of its evaluations under one prefix, and has still to draw and pack."""

import threading
from collections.abc import Iterator

from .background import without_forks
from .delivery.spool import Queue
from .delivery.uploads import Files
from .entry import Entry
from .standing import Standing


class Series:
    """A newer evaluation takes the place of one that is still to be drawn, so nothing piles up.

    Attributes:
        last, checkpoint: The evaluations at the highest step, and of the kept checkpoint.
    """

    def __init__(self) -> None:
        self.last: Entry | None = None
        self.checkpoint: Entry | None = None
        self._best: Standing | None = None
        self._in_slider: int | None = None  # These two are timestamps.
        self._in_root: tuple[int, bool] | None = None
        self._unpacked: dict[str, Entry] = {}
        self._spooled: dict[str, str] = {}  # By slot, the name of its upload.
        self._packing = threading.Lock()

    @property
    def featured(self) -> Entry | None:
        """The evaluation that the report and the root's files describe."""
        return self.checkpoint or self.last

    def add(self, entry: Entry, *, evidence: bool) -> None:
        standing = Standing(0, entry.result.summary["mAP"], entry.result.truth.fingerprint)
        is_best, is_last = standing.beats(self._best), entry.follows(self.last)
        if evidence:
            slots = ["best"] * is_best + ["last"] * is_last
            with self._packing:
                self._unpacked |= dict.fromkeys(slots, entry)
        self._best = standing if is_best else self._best
        self.last = entry if is_last else self.last

    def keep_as_checkpoint(self, entry: Entry | None, *, evidence: bool) -> None:
        if entry and evidence:
            self._unpacked["checkpoint"] = entry
        self.checkpoint = entry

    def spool_evidence(self, queue: Queue) -> None:
        """Pack what has entered a slot, and drop from the queue what has left them all."""
        with self._packing:
            while self._unpacked:
                entry = next(iter(self._unpacked.copy().values()))
                try:
                    with without_forks():
                        upload = entry.evidence([])
                finally:
                    slots = [slot for slot, each in self._unpacked.copy().items() if each is entry]
                    for slot in slots:
                        del self._unpacked[slot]
                upload.slots = slots
                before = set(self._spooled.values())
                self._spooled |= dict.fromkeys(slots, queue.put(upload))
                for name in before - set(self._spooled.values()):
                    queue.remove(name)

    def undrawn(self, *, closing: bool) -> Iterator[Files]:
        """The last evaluation's pictures and the featured one's files, if they are new."""
        last, featured, of_checkpoint = self.last, self.featured, self.checkpoint is not None
        root = (featured.timestamp, of_checkpoint) if featured else None
        for_root, self._in_root = root != self._in_root and not closing, root
        if last and last.timestamp != self._in_slider:
            self._in_slider, is_both = last.timestamp, for_root and featured is last
            of_kept = of_checkpoint and featured is last
            yield last.files(for_slider=True, for_root=is_both, of_checkpoint=of_kept)
            for_root = for_root and not is_both
        if featured and (for_root or closing):
            yield featured.files(for_root=True, of_checkpoint=of_checkpoint, final=closing)
