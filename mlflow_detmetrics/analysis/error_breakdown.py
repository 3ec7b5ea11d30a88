"""Why mAP is not higher: the six kinds of error of TIDE (Bolya et al., ECCV 2020)."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arguments import checks_arguments
from ..arrays import BoolArray, FloatArray, IntArray, changes, defined_mean
from ..display.frames import frame_of_rows, table_html
from ..engine.pairing import Pairs
from ..engine.ranking import order_by_score
from ..engine.scene import Assignment, Scene
from ..engine.scoring import ap_of_outcomes
from ..scoring.result import Result
from .outcomes import NONE

if TYPE_CHECKING:
    from pandas import DataFrame

FOREGROUND_IOU, BACKGROUND_IOU = 0.5, 0.1
ERROR_NAMES = "classification", "localization", "both", "duplicate", "background", "missed"
_CLASSIFICATION, _LOCALIZATION, _BOTH, _DUPLICATE, _BACKGROUND, _MISSED = range(6)


class ErrorKind(NamedTuple):
    """One kind of error.

    Attributes:
        gain: The mAP_50 that fixing this kind alone would add. None where there are no objects,
            or the fix would leave none.
        per_class: The count by the detection's class, or the missed object's, where it is not 0.
    """

    count: int  # type: ignore[assignment]
    gain: float | None
    per_class: dict[str, int]


class ErrorBreakdown(dict[str, ErrorKind]):
    """By the name of the kind.

    Attributes:
        gain_per_class: By kind, the part of its gain that each class adds, the largest first.
    """

    gain_per_class: dict[str, dict[str, float]]

    def to_frame(self) -> "DataFrame":
        return frame_of_rows(
            {"error": k, "count": e.count, "gain": e.gain} for k, e in self.items()
        )

    def _repr_html_(self) -> str:
        return table_html(self, "The gain is the mAP_50 that fixing one kind alone would add.")


class Diagnosis(NamedTuple):
    """The kind of each error, as a position in `ERROR_NAMES`. It is `NONE` for all else.

    Attributes:
        of_detections, of_objects: `(N,)` and `(G,)`.
        target, overlap: `(N,)` the object that a near miss was meant for, and how near it came.
        curable: `(N,)` the near misses that a fix turns into hits.
    """

    assignment: Assignment
    of_detections: IntArray
    of_objects: IntArray
    target: IntArray
    overlap: FloatArray
    curable: BoolArray

    @classmethod
    def of(cls, scene: Scene) -> "Diagnosis":
        assignment = scene.assign(FOREGROUND_IOU)
        kinds, target, overlap = _sort_false_positives(scene, assignment)
        unexplained = scene.unfound(assignment.hits)
        curable = _best_error_per_object(scene.predictions.scores, target, unexplained)
        unexplained[target[curable]] = False
        return cls(
            assignment, kinds, np.where(unexplained, _MISSED, NONE), target, overlap, curable
        )


class _Fates(NamedTuple):
    """What AP is computed from: each detection's class and fate, and the objects per class."""

    label: IntArray
    hits: BoolArray
    false_positives: BoolArray
    objects: IntArray

    @classmethod
    def of(cls, scene: Scene, assignment: Assignment) -> "_Fates":
        fates = assignment.is_hit(), assignment.false_positives
        return cls(scene.predictions.label, *fates, scene.objects_by_class())


@checks_arguments
def error_breakdown(result: Result) -> ErrorBreakdown:
    """Sort the false positives and missed objects of a `result` at IoU 0.5 into six kinds of error.

    Returns:
        For `classification`, `localization`, `both`, `duplicate`, `background` and `missed`: the
        `count`, that count `per_class`, and the `gain` in mAP_50 from fixing that kind alone.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> result = dm.evaluate(*dm.simulate())
        >>> dm.error_breakdown(result)["missed"].gain > 0
        True
    """
    return priced_errors(result.scene, Diagnosis.of(result.scene))


def priced_errors(scene: Scene, diagnosis: Diagnosis) -> ErrorBreakdown:
    truth, predictions, names = scene.truth, scene.predictions, scene.truth.classes.labels
    as_is = _Fates.of(scene, diagnosis.assignment)
    before = ap_of_outcomes(scene, *as_is)

    breakdown = ErrorBreakdown()
    breakdown.gain_per_class = {}

    def price(kind: str, labels: IntArray, fixed: _Fates) -> None:
        gain, parts = _gains(before, _ap_after(scene, fixed, before) if len(labels) else before)
        counts = np.bincount(labels, minlength=len(names)).tolist()
        per_class = {name: n for name, n in zip(names, counts, strict=True) if n}
        paying = (at for at in np.argsort(-parts, kind="stable") if parts[at] > 0)
        breakdown[kind] = ErrorKind(len(labels), gain, per_class)
        breakdown.gain_per_class[kind] = {names[at]: float(parts[at]) for at in paying}

    for kind, name in enumerate(ERROR_NAMES[:_MISSED]):
        errors, label = diagnosis.of_detections == kind, predictions.label.copy()
        cured = errors & diagnosis.curable
        label[cured] = truth.label[diagnosis.target[cured]]
        fixed = _Fates(label, as_is.hits | cured, as_is.false_positives & ~errors, as_is.objects)
        price(name, predictions.label[errors], fixed)
    missed = truth.label[diagnosis.of_objects == _MISSED]
    left = as_is.objects - np.bincount(missed, minlength=len(names))
    price("missed", missed, as_is._replace(objects=left))
    return breakdown


def foreground_map(result: Result) -> float | None:
    """The mAP_50 that the gains add to, whichever thresholds were scored."""
    scene = result.scene
    return defined_mean(ap_of_outcomes(scene, *_Fates.of(scene, scene.assign(FOREGROUND_IOU))))


def _sort_false_positives(
    scene: Scene, assignment: Assignment
) -> tuple[IntArray, IntArray, FloatArray]:
    """`(N,)` each one's kind, and for a near miss its object and their overlap."""
    pairs = scene.pairs_of_any_class(assignment.false_positives, scene.wanted[0], BACKGROUND_IOU)
    same_class = scene.predictions.label[pairs.detection] == scene.truth.label[pairs.object]
    own_iou, own = _closest(pairs.where(same_class), len(scene.predictions))
    other_iou, other = _closest(pairs.where(~same_class), len(scene.predictions))

    first_that_fits = {
        NONE: ~assignment.false_positives,
        _LOCALIZATION: (own_iou >= BACKGROUND_IOU) & (own_iou <= FOREGROUND_IOU),
        _CLASSIFICATION: other_iou >= FOREGROUND_IOU,
        _DUPLICATE: own_iou >= FOREGROUND_IOU,
        _BACKGROUND: np.maximum(own_iou, other_iou) <= BACKGROUND_IOU,
    }
    kinds = np.select(list(first_that_fits.values()), list(first_that_fits), _BOTH)
    is_near = [kinds == _LOCALIZATION, kinds == _CLASSIFICATION]
    return kinds, np.select(is_near, [own, other], NONE), np.select(is_near, [own_iou, other_iou])


def _closest(pairs: Pairs, detections: int) -> tuple[FloatArray, IntArray]:
    """Each detection's highest overlap among `pairs`, and with which object."""
    best = pairs.best_of_each_detection()
    iou, target = np.zeros(detections), np.full(detections, NONE)
    iou[best.detection], target[best.detection] = best.iou, best.object
    return iou, target


def _best_error_per_object(scores: FloatArray, target: IntArray, free: BoolArray) -> BoolArray:
    """The near misses that a fix turns into hits: the highest-scoring on each free object."""
    rows = np.flatnonzero(target != NONE)
    rows = rows[free[target[rows]]]
    rows = rows.take(order_by_score(target[rows], scores[rows]))
    curable = np.zeros(len(target), bool)
    curable[rows[changes(target[rows])]] = True
    return curable


def _ap_after(scene: Scene, fixed: _Fates, before: FloatArray) -> FloatArray:
    """A class that loses all its objects stays in the mean, at 0, if it has detections."""
    ap = ap_of_outcomes(scene, *fixed)
    is_wrong = np.bincount(fixed.label[fixed.false_positives], minlength=len(ap)) > 0
    stays = np.isnan(ap) & ~np.isnan(before) & is_wrong & fixed.objects.any()
    return np.where(stays, 0, ap)


def _gains(before: FloatArray, after: FloatArray) -> tuple[float | None, FloatArray]:
    """The gain in the mean, and `(K,)` its parts. Leaving the mean is like rising to it."""
    mean_before, mean_after = defined_mean(before), defined_mean(after)
    if mean_before is None or mean_after is None:
        return None, np.zeros(len(before))
    rises = np.where(np.isnan(after), mean_after, after) - before
    return max(mean_after - mean_before, 0.0), rises / np.isfinite(before).sum()
