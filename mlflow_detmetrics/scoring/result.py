"""What `evaluate` returns."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..arrays import defined
from ..data import Predictions, Truth
from ..display import as_html, as_text
from ..display.frames import frame_by_key
from ..engine.curves import PRCurves
from ..engine.protocols import CLASS_STATISTICS, Protocol
from ..engine.scoring import BandScores, Matched, score_bands, summarise
from ..inputs.batches.rows import Snapshot
from .data_notes import data_notes
from .setup_notes import setup_notes
from .tables import result_tables

if TYPE_CHECKING:
    from pandas import DataFrame


class Source(NamedTuple):
    """Where a loaded result was logged."""

    run_id: str
    run_name: str
    prefix: str
    step: int

    def __str__(self) -> str:
        return f"Run {self.run_name} ({self.run_id[:8]}), {self.prefix}, step {self.step}"


class ModelOrigin(NamedTuple):
    """The model that `evaluate_model` has run. Whatever is not known is empty.

    Attributes:
        weights_digest: For an MLflow model that no gate has packaged, its own id.
        options: Those of its flavor.
    """

    name: str = ""
    model_id: str | None = None
    weights_digest: str = ""
    flavor: str = ""
    options: Mapping[str, Any] = {}


class Result:
    """Predictions scored against the truth. It prints as tables, in a terminal or a notebook.

    Attributes:
        summary: The protocol's numbers, such as `mAP` and `mAP_50`. None where undefined.
        per_class: For each class name: `AP`, `AP_50`, `AP_75`, `AR`, `objects`, `detections`.
        pr_curves: The P-R curves as arrays.
        notes: Sentences about whatever was left out or cut off, or seems wrong in the set-up.
        truth, predictions: What was scored.
        latency_ms: The median time for one image, if `evaluate_model` has run a `model`. Else None.
        source: The run and step of a result that `load` returned.
        is_replica: Rank 0 has computed the same result, and is the one to log it.
        snapshots: A few photos from a training's batches, if `embed_photos` asked for them.
    """

    latency_ms: float | None = None
    model = ModelOrigin()
    source: Source | None = None
    is_replica = False
    snapshots: Mapping[int, Snapshot] = {}

    def __init__(self, truth: Truth, predictions: Predictions, protocol: Protocol) -> None:
        self.truth, self.predictions, self.protocol = truth, predictions, protocol
        self.matched = Matched(truth, predictions, protocol)
        self.scene, bands = self.matched.scene, score_bands(self.matched)
        self.summary = summarise(bands, self.scene)
        self.per_class = _per_class(self.matched, bands[0])
        self.pr_curves = PRCurves(self.matched, bands[0].ap)
        self.notes = [*truth.notes, *predictions.notes]
        self.notes += data_notes(self.scene, self.summary["mAP"]) + setup_notes(self)

    def to_frame(self) -> "DataFrame":
        """`per_class` as a pandas frame."""
        return frame_by_key("class", self.per_class)

    def __repr__(self) -> str:
        return f"<Result: mAP {self.summary['mAP']}, {len(self.truth.images):,} images>"

    def __str__(self) -> str:
        return as_text(result_tables(self), self.notes)

    def _repr_html_(self) -> str:
        return as_html(result_tables(self), self.notes)


def _per_class(matched: Matched, scores: BandScores) -> dict[str, dict[str, Any]]:
    scene, classes = matched.scene, matched.scene.truth.classes
    columns: dict[str, list[Any]] = {}
    for statistic in CLASS_STATISTICS:
        values = scores.select(statistic, scene)
        means = values.mean(axis=0) if len(values) else np.full(len(classes), np.nan)
        columns[statistic.key] = list(map(defined, means.tolist()))
    columns["objects"] = scene.objects_by_class().tolist()
    columns["detections"] = np.diff(matched.class_places).tolist()
    return classes.rows(columns)
