"""Scores predictions against the truth."""

from collections.abc import Sequence
from typing import Any

from ..arguments import arguments_for, checks_arguments
from ..engine.options import AreaRanges, make_protocol
from ..inputs.reading import read_predictions, read_truth
from .result import Result


@checks_arguments
def evaluate(
    truth: Any,
    predictions: Any,
    *,
    iou_type: str = "bbox",
    protocol: str = "coco",
    iou_thresholds: float | Sequence[float] | None = None,
    max_detections: int | Sequence[int] | None = None,
    area_ranges: AreaRanges | None = None,
    keypoint_sigmas: Sequence[float] | None = None,
) -> Result:
    """Compute mAP, its family, the per-class values and the P-R curves.

    Args:
        truth: A `Truth`, or anything that `read_truth` takes.
        predictions: `Predictions`, or anything that `read_predictions` takes.
        iou_type: The shapes to compare: `bbox`, `segm`, `keypoints`, or `obb` for rotated boxes.
        protocol: `coco`, `voc`, `voc07`, `lvis` or `dota`. The other options default to its own.
        iou_thresholds: The overlaps at which to match.
        max_detections: The caps on detections, such as `(1, 10, 300)`; or only the largest.
        area_ranges: Size bands by name, in square pixels: `{"tiny": (0, 16**2)}`.
        keypoint_sigmas: How far each keypoint may be off. By default, those of COCO's 17.

    Returns:
        A `Result`, with `summary`, `per_class`, `pr_curves` and `notes`. It prints as tables.

    Raises:
        InputError: The input or an option cannot be used.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> box = {"image_id": 1, "category_id": 1, "bbox": [10, 10, 40, 40]}
        >>> truth = {"images": [{"id": 1}], "annotations": [box]}
        >>> dm.evaluate(truth, [{**box, "score": 0.9}]).summary["mAP"]
        1.0
    """
    rules = make_protocol(**arguments_for(make_protocol, locals()))
    truth = read_truth(truth)
    return Result(truth, read_predictions(predictions, truth), rules)
