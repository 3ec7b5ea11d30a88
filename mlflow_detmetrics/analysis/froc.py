"""Recall against false alarms per image: the free-response ROC curve."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ..arguments import checks_arguments
from ..arrays import FloatArray, changes, defined, ratio
from ..display import cell
from ..display.frames import frame_of, table_html
from ..engine.options import checked_iou
from ..scoring.result import Result
from .sweep import ScoreSweep

if TYPE_CHECKING:
    from pandas import DataFrame

# In false alarms per image.
SENSITIVITY_POINTS = 2.0 ** np.arange(-3, 4)
MISS_RATE_POINTS = np.logspace(-2, 0, 9)
SHOWN_POINTS = np.logspace(-2, 1, 301)
FIGURES = "sensitivity", "log_average_miss_rate"


@dataclass(frozen=True, kw_only=True, eq=False)
class Froc:
    """What each score threshold finds, and what it costs. Without objects, recall is undefined.

    Attributes:
        scores: `(N,)` the thresholds, falling: each distinct score.
        false_alarms_per_image, recall: `(N,)` with the detections at or above each threshold.
        per_class: By name, the curve of each class on its own.
    """

    iou: float
    objects: int
    scores: FloatArray
    false_alarms_per_image: FloatArray
    recall: FloatArray
    per_class: dict[str, "Froc"] = field(default_factory=dict)

    @classmethod
    def of(cls, sweep: ScoreSweep, images: int, iou: float) -> "Froc":
        firsts = np.flatnonzero(changes(sweep.scores))[::-1]
        scores = sweep.scores.take(firsts)
        hits = len(sweep.hit_scores) - np.searchsorted(sweep.hit_scores, scores)
        return cls(
            iou=iou,
            objects=sweep.objects,
            scores=scores,
            false_alarms_per_image=(len(sweep.scores) - firsts - hits) / max(images, 1),
            recall=ratio(hits, np.array(sweep.objects)),
        )

    @property
    def sensitivity(self) -> float | None:
        """The mean recall at 1/8, 1/4, ... 8 false alarms per image, as in LUNA16."""
        return defined(self.recall_at(SENSITIVITY_POINTS).mean())

    @property
    def log_average_miss_rate(self) -> float | None:
        """The geometric mean of 1 - recall at nine points from 0.01 to 1, as in Caltech's."""
        missed = 1 - self.recall_at(MISS_RATE_POINTS)
        return defined(missed.prod() ** (1 / len(missed)))

    def recall_at(self, false_alarms_per_image: float | FloatArray) -> FloatArray:
        """The highest recall of any threshold that stays within so many, or 0."""
        allowed = np.multiply(false_alarms_per_image, 1 + 1e-12)  # 0.1 may be a hair less.
        within = np.searchsorted(self.false_alarms_per_image, allowed, side="right")
        return np.append(0 if self.objects else np.nan, self.recall)[within]

    def to_frame(self) -> "DataFrame":
        """A row for each threshold."""
        columns = {name: getattr(self, name) for name in ("false_alarms_per_image", "recall")}
        return frame_of({"score_threshold": self.scores, **columns})

    def __repr__(self) -> str:
        return f"Froc({', '.join(f'{name}={getattr(self, name)}' for name in ('iou', *FIGURES))})"

    def _repr_html_(self) -> str:
        miss_rate = f"log-average miss rate {cell(self.log_average_miss_rate)}"
        return table_html(self, f"Sensitivity {cell(self.sensitivity)}, {miss_rate}")


@checks_arguments
def froc(result: Result, *, iou: float = 0.5) -> Froc:
    """Trade the recall of a `result` against false alarms per image, with all classes pooled.

    Every image counts, with or without objects. A detection on an ignored object is no false alarm.

    Args:
        iou: The overlap that makes a match.

    Returns:
        The arrays `false_alarms_per_image` and `recall`, the numbers `sensitivity` and
        `log_average_miss_rate`, and all of that `per_class`.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> curve = dm.froc(dm.evaluate(*dm.simulate()))
        >>> bool(curve.recall_at(1 / 8) < curve.sensitivity < curve.recall_at(8))
        True
    """
    iou, images = checked_iou(iou), len(result.truth.images)
    assignment = result.scene.assign(iou)
    curve = Froc.of(ScoreSweep.of(result.scene, assignment), images, iou)
    sweeps = zip(result.truth.classes.labels, ScoreSweep.by_class(result, assignment), strict=False)
    curve.per_class.update({name: Froc.of(sweep, images, iou) for name, sweep in sweeps})
    return curve
