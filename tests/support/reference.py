"""pycocotools on raw COCO dicts. Nothing here passes through the package's own readers."""

import contextlib
import copy
import io

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

COCO_BANDS = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}


def close_to(expected):
    return pytest.approx(expected, abs=1e-12)


def as_coco(dataset):
    """A `COCO` of a copy of `dataset`, with the ids and defaults that pycocotools needs."""
    coco = COCO()
    coco.dataset = {"info": {}, **copy.deepcopy(dataset)}
    for number, row in enumerate(coco.dataset["annotations"], 1):
        row["id"] = number
        row.setdefault("iscrowd", 0)
        row.setdefault("area", row["bbox"][2] * row["bbox"][3])
    with contextlib.redirect_stdout(io.StringIO()):
        coco.createIndex()
    return coco


def assert_equals_pycocotools(result, truth, predictions, **options):
    """Compare the summary, each class's values and every point of every curve."""
    caps = list(options.get("max_detections", (1, 10, 100)))
    bands = options.get("area_ranges", COCO_BANDS)
    run = _run(truth, predictions, options.get("iou_thresholds"), caps, bands)
    precision, recall = run.eval["precision"][..., -1], run.eval["recall"]
    levels = {"": slice(None), "_50": run.params.iouThrs == 0.5, "_75": run.params.iouThrs == 0.75}

    summary = {f"mAP{name}": _mean(precision[at, :, :, 0]) for name, at in levels.items()}
    summary |= {f"mAP_{name}": _mean(precision[..., at]) for at, name in enumerate(bands, 1)}
    summary |= {f"mAR_{cap}": _mean(recall[..., 0, at]) for at, cap in enumerate(caps)}
    summary |= {f"mAR_{name}": _mean(recall[..., at, -1]) for at, name in enumerate(bands, 1)}
    assert list(result.summary) == list(summary)
    assert result.summary == close_to(summary)

    assert len(result.per_class) == len(run.params.catIds)
    for label, row in enumerate(result.per_class.values()):
        values = {f"AP{name}": _mean(precision[at, :, label, 0]) for name, at in levels.items()}
        values["AR"] = _mean(recall[:, label, 0, -1])
        assert {key: row[key] for key in values} == close_to(values)

    curves = np.nan_to_num(result.pr_curves.precision, nan=-1)
    np.testing.assert_allclose(curves, precision[..., 0].swapaxes(1, 2), rtol=0, atol=1e-12)


def _run(truth, predictions, thresholds, caps, bands):
    fields = "image_id", "category_id", "bbox", "score"
    rows = [{field: row[field] for field in fields} for row in predictions]
    run = COCOeval(as_coco(truth), as_coco({**truth, "annotations": rows}), "bbox")
    if thresholds is not None:
        run.params.iouThrs = np.array(sorted(thresholds))
    run.params.maxDets = caps
    run.params.areaRng = [(0, 1e10), *bands.values()]
    with contextlib.redirect_stdout(io.StringIO()):
        run.evaluate()
        run.accumulate()
    return run


def _mean(values):
    return float(values[values > -1].mean()) if (values > -1).any() else None
