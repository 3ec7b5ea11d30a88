"""One logged evaluation: asks the plugins what to log, and packs it into parcels."""

import json
import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import __version__
from ..analysis.operating_point import OperatingPoint
from ..analysis.review import Review
from ..api.findings import Findings
from ..api.result import Result
from ..engine.settings import options_of
from ..hooks import implementations
from . import keys
from .artifacts import table_json
from .parcel import Parcel

_logger = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False)
class Entry:
    """An evaluation on its way into a run."""

    result: Result
    point: OperatingPoint
    prefix: str
    step: int | None
    timestamp: int
    failures: set[str]
    photos: Path | None = None
    _findings: dict[str, Findings] = field(default_factory=dict)
    _packed: set[str] = field(default_factory=set)

    def scalars(self, *, final: bool = False) -> Parcel:
        """Run the plugins, and pack their numbers. The rest waits for `attachments`."""
        parcel = self.parcel(kind="scalars", tags={} if final else self._tags())
        if parcel.mean_ap is None and not final:
            _, undefined = keys.evaluation_keys(self.prefix)
            parcel.metrics[undefined] = 1
        review = Review(self.result, self.point, self.photos)
        arguments = {"result": self.result, "point": self.point, "final": final, "review": review}
        for plugin, analyze in implementations("detmetrics_analyze", **arguments):
            with self._blaming(plugin):
                found = self._findings[plugin] = analyze() or Findings()
                for name, value in found.scalars.items():
                    key = self._key(name)
                    if value is not None and math.isfinite(value) and self._is_new(key):
                        parcel.metrics[key] = float(value)
                for name, values in found.series.items() if final else ():
                    if all(map(math.isfinite, values)):
                        parcel.series[self._key(name)] = list(map(float, values))
        return parcel

    def attachments(self) -> Parcel:
        """Draw and pack the figures, pages, tables and notes that have not been packed yet."""
        from ..report.plots.canvas import to_png

        parcel, folder = self.parcel(kind="attachments"), keys.folder(self.prefix)
        notes = "\n".join(self.result.notes) or "Nothing was left out or cut off."
        parcel.files[f"{folder}/notes.txt"] = f"{notes}\n".encode()
        for plugin, found in self._findings.items():
            with self._blaming(plugin):
                for name, rows in found.tables.items():
                    if self._is_new(path := f"{folder}/{keys.json_name(name)}"):
                        parcel.tables[path] = table_json(rows)
                for name, draw in found.figures.items():
                    if self._is_new(picture := keys.root_name(self.prefix, name)):
                        parcel.pictures[picture] = to_png(draw())
                for name, write in found.pages.items():
                    if self._is_new(path := f"{keys.root_name(self.prefix, name)}.html"):
                        parcel.files[path] = write().encode(errors="replace")
        return parcel

    def follows(self, other: "Entry | None") -> bool:
        """Whether this is the later one. As in MLflow, the highest step is the latest."""
        return other is None or self.step is None or other.step is None or self.step >= other.step

    def parcel(self, **contents: Any) -> Parcel:
        return Parcel(
            prefix=self.prefix,
            timestamp=self.timestamp,
            step=self.step,
            fingerprint=self.result.truth.fingerprint,
            mean_ap=self.result.summary["mAP"],
            **contents,
        )

    def _key(self, name: str | Sequence[str]) -> str:
        if len(key := keys.metric_key(self.prefix, name)) > keys.LONGEST_KEY:
            raise ValueError(f"{key} is longer than {keys.LONGEST_KEY} characters")
        return key

    def _is_new(self, name: str) -> bool:
        is_new = name not in self._packed
        self._packed.add(name)
        return is_new

    def _tags(self) -> dict[str, str]:
        tags = {
            "version": __version__,
            "settings": json.dumps(options_of(self.result.protocol)),
            "origin": self.result.truth.origin,
            "fingerprint": self.result.truth.fingerprint,
        }
        return {keys.tag_key(self.prefix, name): value for name, value in tags.items()}

    @contextmanager
    def _blaming(self, plugin: str) -> Iterator[None]:
        """A plugin that fails is named, once in a run, and the others go on."""
        try:
            yield
        except Exception as error:
            if plugin not in self.failures:
                self.failures.add(plugin)
                _logger.warning("The plugin %r failed, and logging goes on: %r", plugin, error)
