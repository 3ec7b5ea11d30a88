"""Labels that the model contradicts: a detection that it can be trusted on, and that is no hit."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arguments import checks_arguments
from ..arrays import BoolArray, FloatArray, IntArray, changes
from ..display.frames import frame_of
from ..engine.ranking import order_by_score
from ..engine.scene import Assignment, Scene
from ..scoring.result import Result
from .error_breakdown import BACKGROUND_IOU, FOREGROUND_IOU
from .matches import BOX_COLUMNS, image_columns, named
from .outcomes import NONE, values_at
from .trust import Trust, probabilities

if TYPE_CHECKING:
    from pandas import DataFrame

ISSUE_NAMES = "missing", "wrong class", "wrong box"
_MISSING, _WRONG_CLASS, _WRONG_BOX = range(3)
LEAST_SUSPICION = 0.01
_FAINT = 0.1  # A hit with less than this share of a rival's score confirms nothing.
_EVEN_ODDS = 20  # Hits for each such error. If one label in 40 is wrong, half of the errors are.


class LabelIssues(NamedTuple):
    """The likeliest first. `kind` is a position in `ISSUE_NAMES`; a missing label has no object."""

    kind: IntArray
    suspicion: FloatArray
    detection: IntArray
    object: IntArray

    @classmethod
    def of(cls, scene: Scene) -> "LabelIssues":
        assignment, truth, found = scene.assign(FOREGROUND_IOU), scene.truth, scene.predictions
        doubts, target = _doubts(scene, assignment)
        true_class = values_at(truth.label, target)
        kind = np.select(
            [target == NONE, true_class == found.label], [_MISSING, _WRONG_BOX], _WRONG_CLASS
        )
        trust, odds = (
            Trust(scene, assignment.is_hit(), assignment.false_positives),
            np.zeros(len(found)),
        )
        for each in (_MISSING, _WRONG_CLASS, _WRONG_BOX):
            odds[doubts & (kind == each)] = trust.odds_among(doubts & (kind == each))
        swaps = doubts & (kind == _WRONG_CLASS)
        odds[swaps] *= _rarity(true_class[swaps], found.label[swaps], scene.objects_by_class())
        suspicion = odds / (odds + _EVEN_ODDS)
        rows = np.flatnonzero(suspicion >= LEAST_SUSPICION)
        rows = rows[np.argsort(-suspicion[rows], kind="stable")]
        return cls(kind[rows], suspicion[rows], rows, target[rows])


def _doubts(scene: Scene, assignment: Assignment) -> tuple[BoolArray, IntArray]:
    """`(N,)` the detections that contradict the labels, and the label that each disputes."""
    found, doubts = scene.predictions, assignment.false_positives.copy()
    pairs = scene.pairs_of_any_class(doubts, scene.wanted[0], BACKGROUND_IOU)
    chance, support = probabilities(found.scores), np.full(len(scene.truth), -1.0)
    support[assignment.hits.object] = chance[assignment.hits.detection]
    is_confirmed = support[pairs.object] >= _FAINT * chance[pairs.detection]
    fits = pairs.iou >= FOREGROUND_IOU
    is_own_class = found.label[pairs.detection] == scene.truth.label[pairs.object]
    doubts[pairs.detection[fits & is_confirmed]] = False  # A second look at a confirmed label.

    disputes = pairs.where(~is_confirmed & (fits | is_own_class)).best_of_each_detection()
    doubts[disputes.detection] = False
    surest = order_by_score(disputes.object, found.scores[disputes.detection])
    disputes = disputes.take(surest[changes(disputes.object[surest])])
    target = np.full(len(found), NONE)
    target[disputes.detection] = disputes.object
    return doubts | (target != NONE), target


def _rarity(labelled: IntArray, predicted: IntArray, objects: IntArray) -> FloatArray:
    """Up to 1. Two classes that are swapped more often than by chance are the model's weakness."""
    _, pair, count = np.unique(
        labelled * len(objects) + predicted, return_inverse=True, return_counts=True
    )
    by_chance = len(pair) * objects[predicted] / objects.sum() / max(len(objects) - 1, 1)
    return (1 + by_chance) / (count[pair] + by_chance)


@checks_arguments
def label_issues(result: Result) -> "DataFrame":
    """List the labels of a `result` that are probably wrong, because the model disagrees.

    Returns:
        A pandas frame, the likeliest first: `image_id`, `file_name`, `kind` (`missing`,
        `wrong class` or `wrong box`), `suspicion` from 0 to 1, and the label's `true_class`. What
        the model says is in `predicted_class`, `score`, `x`, `y`, `width` and `height`.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> issues = dm.label_issues(dm.evaluate(*dm.simulate()))
        >>> issues["suspicion"].is_monotonic_decreasing
        True
    """
    issues, truth, found = LabelIssues.of(result.scene), result.truth, result.predictions
    return frame_of(
        {
            **image_columns(truth.images, found.image[issues.detection]),
            "kind": named(ISSUE_NAMES, issues.kind),
            "suspicion": issues.suspicion,
            "true_class": named(truth.classes.labels, values_at(truth.label, issues.object)),
            "predicted_class": named(truth.classes.labels, found.label[issues.detection]),
            "score": found.scores[issues.detection],
            **dict(zip(BOX_COLUMNS, found.boxes[:, issues.detection], strict=True)),
        }
    )
