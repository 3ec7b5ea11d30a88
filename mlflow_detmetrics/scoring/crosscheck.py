"""Scores the same input with pycocotools, and compares every number."""

import contextlib
import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..arguments import checks_arguments
from ..arrays import FloatArray, defined_mean
from ..data import Instances
from ..engine.protocols import CLASS_STATISTICS, Protocol, Statistic
from ..errors import CrosscheckError, InputError, quote
from .result import Result

TOLERANCE = 1e-12


@checks_arguments
def crosscheck(result: Result) -> float:
    """Rerun pycocotools on the input of a `result`, and compare.

    The summary, each class's values and every point of the P-R curves are compared. pycocotools
    gets the input as it was read, with fresh ids and defaults filled in. It is far slower.

    Returns:
        The largest difference.

    Raises:
        CrosscheckError: A difference is above 1e-12, or only one side has a value.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> dm.crosscheck(dm.evaluate(*dm.simulate())) <= 1e-12
        True
    """
    require_pycocotools(result.protocol)
    largest = 0.0
    for name, ours, theirs in _comparisons(result, _run_pycocotools(result)):
        ours, theirs = (np.nan_to_num(np.array(side, float), nan=-1) for side in (ours, theirs))
        differences = np.abs(ours - theirs)
        largest = max(largest, float(differences.max(initial=0)))
        if largest > TOLERANCE:
            worst = differences.argmax()
            raise CrosscheckError(
                f"{name} is {float(ours.flat[worst])} here and {float(theirs.flat[worst])} in "
                "pycocotools (-1 is undefined). Please report this, with the input."
            )
    return largest


def require_pycocotools(protocol: Protocol) -> None:
    if not protocol.in_pycocotools:
        raise InputError(
            f"pycocotools cannot check the protocol {protocol.name!r}. Use coco (--protocol coco)."
        )


def _comparisons(
    result: Result, reference: dict[str, FloatArray]
) -> Iterator[tuple[str, Any, Any]]:
    protocol = result.protocol
    for statistic in protocol.statistics:
        theirs = defined_mean(_select(reference, statistic, protocol))
        yield statistic.key, result.summary[statistic.key], theirs
    by_class = {each.key: _select(reference, each, protocol) for each in CLASS_STATISTICS}
    for label, (name, row) in enumerate(result.per_class.items()):
        for key, values in by_class.items():
            yield f"{key} of {quote(name)}", row[key], defined_mean(values[..., label])
        curves = result.pr_curves.precision[:, label], reference["AP"][:, :, label, 0, -1]
        yield f"A point on the P-R curve of {quote(name)}", *curves


def _select(
    reference: dict[str, FloatArray], statistic: Statistic, protocol: Protocol
) -> FloatArray:
    """pycocotools' values behind `statistic`, with the class last.

    Its own summary is not used: that is -1 for any largest cap but 100.
    """
    cap = protocol.max_detections.index(statistic.cap) if statistic.cap else -1
    return reference[statistic.kind][..., statistic.band, cap][protocol.levels(statistic.iou)]


def _run_pycocotools(result: Result) -> dict[str, FloatArray]:
    """Its precision `(T, 101, K, bands, caps)` and recall `(T, K, bands, caps)`."""
    from pycocotools.cocoeval import COCOeval

    truth, predictions, protocol = result.truth, result.predictions, result.protocol
    objects, detections = map(protocol.shape.as_coco, (truth, predictions))
    objects["area"] = truth.areas_or(np.array(objects["area"])).tolist()
    with contextlib.redirect_stdout(io.StringIO()):
        run = COCOeval(
            _as_coco(truth, **objects, iscrowd=truth.crowd.tolist()),
            _as_coco(predictions, **detections, score=predictions.scores.tolist()),
            protocol.shape.name,
        )
        run.params.kpt_oks_sigmas = np.array(protocol.keypoint_sigmas)
        run.params.iouThrs = np.array(protocol.iou_thresholds)
        run.params.maxDets = list(protocol.max_detections)
        run.params.areaRng = [[band.low, band.high] for band in protocol.bands]
        run.evaluate()
        run.accumulate()
    tables = {"AP": run.eval["precision"], "AR": run.eval["recall"]}
    return {kind: np.where(table < 0, np.nan, table) for kind, table in tables.items()}


def _as_coco(instances: Instances, **columns: list[Any]) -> Any:
    from pycocotools.coco import COCO

    columns["id"] = list(range(1, len(instances) + 1))
    columns["image_id"] = instances.image.tolist()
    columns["category_id"] = instances.label.tolist()
    columns["bbox"] = instances.boxes.T.tolist()
    coco = COCO()
    coco.dataset = {
        "images": [{"id": at, "height": 0, "width": 0} for at in range(len(instances.images))],
        "categories": [{"id": at} for at in range(len(instances.classes))],
        "annotations": [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ],
    }
    coco.createIndex()
    return coco
