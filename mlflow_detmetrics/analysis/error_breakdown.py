"""Why mAP is not higher: the six kinds of error of TIDE (Bolya et al., ECCV 2020)."""

from typing import NamedTuple

import numpy as np

from ..arguments import checks_arguments
from ..arrays import BoolArray, FloatArray, IntArray, changes, defined_mean
from ..engine.pairing import Pairs
from ..engine.ranking import order_by_score
from ..engine.scene import Assignment, Scene
from ..engine.scoring import ap_of_outcomes
from ..scoring.result import Result

FOREGROUND_IOU, BACKGROUND_IOU = 0.5, 0.1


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


class _Outcomes(NamedTuple):
    """What AP is computed from: each detection's class and fate, and the objects per class."""

    label: IntArray
    hits: BoolArray
    false_positives: BoolArray
    objects: IntArray

    @classmethod
    def of(cls, scene: Scene, assignment: Assignment) -> "_Outcomes":
        fates = assignment.is_hit(), assignment.false_positives
        return cls(scene.predictions.label, *fates, scene.objects_by_class())


@checks_arguments
def error_breakdown(result: Result) -> dict[str, ErrorKind]:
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
    scene, truth, predictions = result.scene, result.truth, result.predictions
    assignment = scene.assign(FOREGROUND_IOU)
    kinds, target = _sort_false_positives(scene, assignment)
    free = scene.unfound(assignment.hits)
    curable = _best_error_per_object(predictions.scores, target, free)
    missed = free.copy()
    missed[target[curable]] = False

    as_is = _Outcomes.of(scene, assignment)
    before = _mean_ap(scene, as_is, as_is.objects > 0)

    def priced(labels: IntArray, fixed: _Outcomes) -> ErrorKind:
        after = _mean_ap(scene, fixed, as_is.objects > 0) if len(labels) else before
        gain = None if before is None or after is None else max(after - before, 0.0)
        counts = np.bincount(labels, minlength=len(truth.classes)).tolist()
        per_class = {name: n for name, n in zip(truth.classes.labels, counts, strict=True) if n}
        return ErrorKind(len(labels), gain, per_class)

    breakdown = {}
    for name, errors in kinds.items():
        cured, label = np.flatnonzero(errors & curable), predictions.label.copy()
        label[cured] = truth.label[target[cured]]
        fixed = _Outcomes(
            label, as_is.hits | (errors & curable), as_is.false_positives & ~errors, as_is.objects
        )
        breakdown[name] = priced(predictions.label[errors], fixed)
    left = as_is.objects - np.bincount(truth.label[missed], minlength=len(truth.classes))
    return breakdown | {"missed": priced(truth.label[missed], as_is._replace(objects=left))}


def foreground_map(result: Result) -> float | None:
    """The mAP_50 that the gains add to, whichever thresholds were scored."""
    scene = result.scene
    return defined_mean(ap_of_outcomes(scene, *_Outcomes.of(scene, scene.assign(FOREGROUND_IOU))))


def _sort_false_positives(
    scene: Scene, assignment: Assignment
) -> tuple[dict[str, BoolArray], IntArray]:
    """`(N,)` flags for each kind, and the object that a near miss was meant for, else -1."""
    pairs = scene.pairs_of_any_class(assignment.false_positives, scene.wanted[0], BACKGROUND_IOU)
    same_class = scene.predictions.label[pairs.detection] == scene.truth.label[pairs.object]
    own_iou, own = _closest(pairs.where(same_class), len(scene.predictions))
    other_iou, other = _closest(pairs.where(~same_class), len(scene.predictions))

    rest = assignment.false_positives.copy()

    def claim(fits: BoolArray) -> BoolArray:
        claimed = rest & fits
        rest[claimed] = False
        return claimed

    localization = claim((own_iou >= BACKGROUND_IOU) & (own_iou <= FOREGROUND_IOU))
    classification = claim(other_iou >= FOREGROUND_IOU)
    duplicate = claim(own_iou >= FOREGROUND_IOU)
    background = claim(np.maximum(own_iou, other_iou) <= BACKGROUND_IOU)
    kinds = {
        "classification": classification,
        "localization": localization,
        "both": rest,
        "duplicate": duplicate,
        "background": background,
    }
    return kinds, np.select([localization, classification], [own, other], -1)


def _closest(pairs: Pairs, detections: int) -> tuple[FloatArray, IntArray]:
    """Each detection's highest overlap among `pairs`, and with which object."""
    best = pairs.best_of_each_detection()
    iou, target = np.zeros(detections), np.full(detections, -1)
    iou[best.detection], target[best.detection] = best.iou, best.object
    return iou, target


def _best_error_per_object(scores: FloatArray, target: IntArray, free: BoolArray) -> BoolArray:
    """The near misses that a fix turns into hits: the highest-scoring on each free object."""
    rows = np.flatnonzero(target >= 0)
    rows = rows[free[target[rows]]]
    rows = rows.take(order_by_score(target[rows], scores[rows]))
    curable = np.zeros(len(target), bool)
    curable[rows[changes(target[rows])]] = True
    return curable


def _mean_ap(scene: Scene, outcomes: _Outcomes, had_objects: BoolArray) -> float | None:
    """A class that loses all its objects stays in the mean, at 0, if it has detections."""
    if not outcomes.objects.any():
        return None
    ap = ap_of_outcomes(scene, *outcomes)
    wrong = np.bincount(outcomes.label[outcomes.false_positives], minlength=len(ap)) > 0
    return defined_mean(np.where(np.isnan(ap) & had_objects & wrong, 0, ap))
