"""One logged evaluation: asks the plugins what to log, and packs it into uploads."""

import logging
import math
import os
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from mlflow import get_active_model_id

from .. import __version__
from ..analysis.froc import FIGURES
from ..hooks import each_call
from ..report.review import Review
from ..scoring.result import Result
from . import keys
from .background import without_forks
from .client.tables import table_json
from .delivery.uploads import Checkpoint, Evidence, Files, Numbers, Report, TruthSummary
from .evidence.packing import pack_evidence
from .findings import Findings
from .options import LogOptions
from .prefixes import settings_digest, settings_tag
from .prerendering import Prerendered

_logger = logging.getLogger(__name__)


class LoggedEvaluation:
    """An evaluation on its way into a run.

    Attributes:
        prefix: The whole one, with whatever differs from COCO boxes.
        key: That, and a digest of its settings. Evaluations of one key are ranked together.
        keys_of_others: The metric keys that the framework logs to the same run.
        prerendered: Returns the pictures and pages that need not be drawn again.
    """

    def __init__(
        self,
        result: Result,
        options: LogOptions,
        *,
        photos: Path | None,
        prefix: str,
        step: int | None,
        timestamp: int,
        failed_plugins: set[str],
    ) -> None:
        self.result, self.options = result, options
        self.review = Review(result, options.score_threshold, photos, names_images=options.evidence)
        self.prefix, self.step, self.timestamp = prefix, step, timestamp
        self.key = prefix, settings_digest(settings_tag(result.protocol))
        self._model_id = result.model.model_id or get_active_model_id()  # Each thread has its own.
        self._failed_plugins = failed_plugins
        self.keys_of_others: Set[str] = frozenset()
        self.prerendered: Prerendered = dict
        self._findings: dict[bool, dict[str, Findings]] = {}
        self._pictures: dict[str, bytes] = {}

    @property
    def identity(self) -> dict[str, Any]:
        """The fields that all of its uploads share."""
        return {
            "prefix": self.prefix,
            "timestamp": self.timestamp,
            "step": self.step,
            "settings": self.key[1],
            "fingerprint": self.result.truth.fingerprint,
            "mean_ap": self.result.summary["mAP"],
        }

    def numbers(self) -> Numbers:
        """What is logged at every step."""
        truth, metrics = self.result.truth, self._scalars(final=False)
        if self.result.summary["mAP"] is None:
            metrics["mAP_undefined"] = 1
        tags = {
            "version": __version__,
            "settings": settings_tag(self.result.protocol),
            "origin": keys.origin_tag(truth.origin),
            "predictions": keys.origin_tag(self.result.predictions.origin),
            "fingerprint": truth.fingerprint,
        }
        if self.result.model.name:
            tags["model"] = self.result.model.name.encode(errors="replace").decode()
        folder = self.options.photos or truth.photos
        photos = os.fsencode(Path(folder).expanduser().absolute()) if folder else b""
        is_aside = any(f"{self.prefix}/{k}" in self.keys_of_others for k in (*metrics, *FIGURES))
        return Numbers(metrics=metrics, tags=tags, photos=photos, is_aside=is_aside, **self._linked)

    def metrics(self) -> dict[str, float]:
        """Those of every step, by their whole keys."""
        return {f"{self.prefix}/{k}": value for k, value in self._scalars(final=False).items()}

    def final_numbers(self) -> Numbers:
        """What is logged once per run, besides that."""
        usual, series = self._scalars(final=False), dict[str, list[float]]()
        for plugin, found in self._found(final=True):
            with self._blaming(plugin):
                for name, values in found.series.items():
                    if all(map(math.isfinite, values)):
                        series.setdefault(self._name(name), list(map(float, values)))
        more = {key: value for key, value in self._scalars(final=True).items() if key not in usual}
        return Numbers(metrics=more, series=series, final=True, **self._linked)

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(**self.identity)

    def report_request(self) -> Report:
        threshold, photos = self.options.score_threshold, self.review.photos
        return Report(
            score_threshold=None if threshold is None else float(threshold),
            photos=None if photos is None else str(photos.absolute()),
            names_images=bool(self.options.evidence),
            **self.identity,
        )

    def files(
        self, *, for_root: bool, of_checkpoint: bool, for_slider: bool = False, final: bool = False
    ) -> Files:
        """The figures, and for the root also the pages, tables and notes."""
        files = Files(
            for_root=for_root,
            of_checkpoint=of_checkpoint,
            for_slider=for_slider,
            final=final,
            **self.identity,
        )
        notes = "\n".join(self.result.notes) or "Nothing was left out or cut off."
        files.notes = f"{notes}\n".encode(errors="replace")
        for plugin, found in self._found(final=False) + (self._found(final=True) if final else []):
            with self._blaming(plugin):
                self._draw(found, files)
        return files

    def evidence(self, roles: Sequence[str]) -> Evidence:
        truth, predictions = self._evidence
        return Evidence(roles=list(roles), truth=truth, predictions=predictions, **self.identity)

    @property
    def _linked(self) -> dict[str, Any]:
        truth = TruthSummary.of(self.result.truth)
        return self.identity | {"truth": truth, "model_id": self._model_id}

    @cached_property
    def _evidence(self) -> tuple[bytes, bytes]:
        return pack_evidence(self.result)

    def _found(self, *, final: bool) -> list[tuple[str, Findings]]:
        if final not in self._findings:
            found, review = {}, self.review
            given = {"result": self.result, "point": review.point, "final": final, "review": review}
            for plugin, analyze in each_call("detmetrics_analyze", **given):
                with self._blaming(plugin):
                    found[plugin] = analyze() or Findings()
            self._findings[final] = found
        return list(self._findings[final].items())

    def _scalars(self, *, final: bool) -> dict[str, float]:
        scalars: dict[str, float] = {}
        for plugin, found in self._found(final=final):
            with self._blaming(plugin):
                for name, value in found.scalars.items():
                    if value is not None and math.isfinite(value):
                        scalars.setdefault(self._name(name), float(value))
        return scalars

    def _draw(self, found: Findings, files: Files) -> None:
        """Add what no earlier plugin has given under the same name."""
        ready = self.prerendered()
        for name, rows in found.tables.items() if files.for_root else ():
            if (name := keys.key_part(name)) not in files.tables:
                files.tables[name] = table_json(rows)
        for name, draw in found.figures.items():
            if (name := keys.key_part(name)) not in self._pictures:
                with without_forks():
                    from ..report.plots.canvas import to_png

                    self._pictures[name] = ready.get(name) or to_png(draw())
            files.pictures[name] = self._pictures[name]
        for name, write in found.pages.items() if files.for_root else ():
            if (name := keys.key_part(name)) not in files.pages:
                with without_forks():
                    files.pages[name] = ready.get(name) or write().encode(errors="replace")

    def _name(self, name: str | Sequence[str]) -> str:
        if len(self.prefix) + len(valid := keys.metric_name(name)) >= keys.LONGEST_KEY:
            raise ValueError(f"{self.prefix}/{valid} is longer than {keys.LONGEST_KEY} characters")
        return valid

    @contextmanager
    def _blaming(self, plugin: str) -> Iterator[None]:
        """A plugin that fails is named, once in a run, and the others go on."""
        try:
            yield
        except Exception as error:
            if plugin not in self._failed_plugins:
                self._failed_plugins.add(plugin)
                _logger.warning("The plugin %r failed, and logging goes on: %r", plugin, error)
