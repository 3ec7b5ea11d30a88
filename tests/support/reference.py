"""pycocotools on raw COCO dicts. Nothing here passes through the package's own readers."""

import contextlib
import copy
import io

import numpy as np
import pytest
from pycocotools import mask as mask_api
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
        if "area" not in row:
            row["area"] = row["bbox"][2] * row["bbox"][3]
    with contextlib.redirect_stdout(io.StringIO()):
        coco.createIndex()
    return coco


def assert_equals_pycocotools(result, truth, predictions, **options):
    """Compare the summary, each class's values and every point of every curve."""
    is_pose = options.get("iou_type") == "keypoints"
    caps = list(options.get("max_detections", (20,) if is_pose else (1, 10, 100)))
    bands = options.get("area_ranges", dict(list(COCO_BANDS.items())[is_pose:]))
    run = _run(truth, predictions, options, caps, bands)
    precision, recall = run.eval["precision"][..., -1], run.eval["recall"]
    levels = {"": slice(None), "_50": run.params.iouThrs == 0.5, "_75": run.params.iouThrs == 0.75}

    summary = {f"mAP{name}": _mean(precision[at, :, :, 0]) for name, at in levels.items()}
    summary |= {f"mAP_{name}": _mean(precision[..., at]) for at, name in enumerate(bands, 1)}
    if is_pose:
        summary |= {f"mAR{name}": _mean(recall[at, :, 0, -1]) for name, at in levels.items()}
    else:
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


def as_rle(shape, height, width):
    """Polygons or run lengths as compressed run lengths."""
    if isinstance(shape, list):
        return mask_api.merge(mask_api.frPyObjects(shape, height, width))
    return mask_api.frPyObjects(shape, height, width) if type(shape["counts"]) is list else shape


def _with_defaults(truth, rows, iou_type):
    """`rows` with the fields that pycocotools cannot do without."""
    images = {image["id"]: image for image in truth["images"]}

    def defaults(row):
        if iou_type == "segm":
            size = (images[row["image_id"]][side] for side in ("height", "width"))
            return {"area": float(mask_api.area(as_rle(row["segmentation"], *size)))}
        if iou_type == "bbox":
            return {}
        points, is_object = np.reshape(row["keypoints"], (-1, 3)), "score" not in row
        labelled = points[points[:, 2] > 0]
        spanned = (labelled if is_object and len(labelled) else points)[:, :2]
        box = row.get("bbox", [*spanned.min(axis=0), *np.ptp(spanned, axis=0)])
        area = (0.53 if is_object else 1) * box[2] * box[3]
        return {"bbox": box, "area": area, "num_keypoints": len(labelled)}

    return as_coco(truth | {"annotations": [defaults(row) | row for row in rows]})


def _run(truth, predictions, options, caps, bands):
    iou_type = options.get("iou_type", "bbox")
    fields = {"image_id", "category_id", "bbox", "score", "segmentation", "keypoints"}
    rows = [{field: row[field] for field in fields & row.keys()} for row in predictions]
    sides = (_with_defaults(truth, side, iou_type) for side in (truth["annotations"], rows))
    run = COCOeval(*sides, iou_type)
    if (thresholds := options.get("iou_thresholds")) is not None:
        run.params.iouThrs = np.array(sorted(thresholds))
    if "keypoint_sigmas" in options:
        run.params.kpt_oks_sigmas = np.array(options["keypoint_sigmas"])
    run.params.maxDets = caps
    run.params.areaRng = [(0, 1e10), *bands.values()]
    with contextlib.redirect_stdout(io.StringIO()):
        run.evaluate()
        run.accumulate()
    return run


def _mean(values):
    return float(values[values > -1].mean()) if (values > -1).any() else None
