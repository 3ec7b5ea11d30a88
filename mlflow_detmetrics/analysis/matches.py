"""`matches`: the confusion matrix, one count at a time."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..arguments import checks_arguments
from ..arrays import Array, IntArray
from ..data import Images
from ..display.frames import frame_of
from ..scoring.result import Result
from .error_breakdown import ERROR_NAMES, Diagnosis
from .operating_point import ScoreThreshold, operating_point
from .outcomes import HIT, MISSED, NONE, OUTCOME_NAMES, values_at

if TYPE_CHECKING:
    from pandas import DataFrame

BOX_COLUMNS = "x", "y", "width", "height"


@checks_arguments
def matches(
    result: Result, *, score_threshold: ScoreThreshold = None, iou: float = 0.5
) -> "DataFrame":
    """List which detection of a `result` was paired with which object, and what was left over.

    Args:
        score_threshold, iou: As for `operating_point`.

    Returns:
        A pandas frame with a row for each count of the confusion matrix: `image_id`, `file_name`,
        `outcome`, `true_class`, `predicted_class`, `score`, `iou`, `error`, and the `x`, `y`,
        `width` and `height` of the detection, or else of the missed object.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> table = dm.matches(dm.evaluate(*dm.simulate()))
        >>> sorted(table["outcome"].unique())
        ['false alarm', 'hit', 'missed', 'wrong class']
    """
    truth, found, diagnosis = result.truth, result.predictions, Diagnosis.of(result.scene)
    rows = operating_point(result, score_threshold=score_threshold, iou=iou).outcomes
    scores = values_at(found.scores, rows.detection, np.nan)
    order = np.lexsort((-scores, rows.image))
    rows, is_missed = rows.take(order), rows.kind[order] == MISSED
    boxes = np.where(
        is_missed, values_at(truth.boxes, rows.object), values_at(found.boxes, rows.detection)
    )
    errors = np.where(
        is_missed,
        values_at(diagnosis.of_objects, rows.object),
        values_at(diagnosis.of_detections, rows.detection),
    )
    return frame_of(
        {
            **image_columns(truth.images, rows.image),
            "outcome": named(OUTCOME_NAMES, rows.kind),
            "true_class": named(truth.classes.labels, rows.true_class),
            "predicted_class": named(truth.classes.labels, rows.predicted_class),
            "score": scores[order],
            "iou": rows.iou,
            "error": named(ERROR_NAMES, np.where(rows.kind == HIT, NONE, errors)),
            **dict(zip(BOX_COLUMNS, boxes, strict=True)),
        }
    )


def image_columns(images: Images, positions: IntArray) -> dict[str, Any]:
    return {
        "image_id": named(images.ids, positions).tolist(),
        "file_name": named([image.name for image in images], positions),
    }


def named(names: Any, positions: IntArray) -> Array:
    """`NONE` gives None."""
    return np.array([*names, None], object)[positions]
