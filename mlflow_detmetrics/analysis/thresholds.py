"""The score threshold that reaches a wanted precision or recall."""

from numbers import Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arguments import checks_arguments
from ..display.frames import frame_by_key, table_html
from ..engine.options import checked_iou
from ..errors import InputError
from ..scoring.result import Result
from .sweep import ScoreSweep

if TYPE_CHECKING:
    from pandas import DataFrame


class Threshold(NamedTuple):
    """A score threshold, and what it gives."""

    score_threshold: float
    precision: float
    recall: float


class Thresholds(NamedTuple):
    """One threshold for all classes, and one for each class with objects. None: out of reach."""

    overall: Threshold | None
    per_class: dict[str, Threshold | None]

    def to_frame(self) -> "DataFrame":
        """The first row, which has no `class`, is the `overall` one."""
        rows, unreached = (
            [(None, self.overall), *self.per_class.items()],
            dict.fromkeys(Threshold._fields),
        )
        return frame_by_key("class", {k: v._asdict() if v else unreached for k, v in rows})

    def _repr_html_(self) -> str:
        return table_html(self, "The first row is for all classes together.")


@checks_arguments
def threshold_for(
    result: Result,
    *,
    precision: float | None = None,
    recall: float | None = None,
    iou: float = 0.5,
) -> Thresholds:
    """Find the score threshold at which a `result` reaches a precision or a recall.

    Args:
        precision: Find the threshold with the most recall that has this precision.
        recall: Or find the highest one that has this recall.
        iou: The overlap that makes a match.

    Returns:
        The threshold `overall`, and one `per_class`. Each has a `score_threshold`, `precision` and
        `recall`, or is None if no threshold reaches that much.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> result = dm.evaluate(*dm.simulate())
        >>> dm.threshold_for(result, precision=0.9).overall.precision >= 0.9
        True
    """
    wanted = [value for value in (precision, recall) if value is not None]
    if len(wanted) != 1 or not (isinstance(wanted[0], Real) and 0 < wanted[0] <= 1):
        raise InputError("Give either precision or recall, as a number above 0 and up to 1.")

    def reaching(sweep: ScoreSweep) -> Threshold | None:
        curve = sweep.at(sweep.hit_scores, beta=1)
        reached = curve.precision if precision else curve.recall
        fits = np.flatnonzero(reached >= wanted[0])
        if not len(fits):
            return None
        at = fits[0 if precision else -1]
        return Threshold(*(float(column[at]) for column in curve[:3]))

    assignment = result.scene.assign(checked_iou(iou))
    sweeps = ScoreSweep.by_class(result, assignment)
    by_class = zip(result.truth.classes.labels, sweeps, strict=True)
    return Thresholds(
        reaching(ScoreSweep.of(result.scene, assignment)),
        {name: reaching(sweep) for name, sweep in by_class if sweep.objects},
    )
