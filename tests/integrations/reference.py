"""pycocotools' summary of masks or poses, under our keys."""

import contextlib
import io

import numpy as np
from pycocotools import mask as mask_api
from pycocotools.cocoeval import COCOeval

from tests.support.reference import as_coco, as_rle

KEYS = {
    "segm": ["mAP", "mAP_50", "mAP_75", "mAP_small", "mAP_medium", "mAP_large"],
    "keypoints": ["mAP", "mAP_50", "mAP_75", "mAP_medium", "mAP_large", "mAR"],
}


def summary_of(truth, predictions, iou_type, sigmas=()):
    images = {image["id"]: image for image in truth["images"]}

    def area(row):
        if iou_type == "keypoints":
            return row["bbox"][2] * row["bbox"][3] * (1 if "score" in row else 0.53)
        size = (images[row["image_id"]][side] for side in ("height", "width"))
        return float(mask_api.area(as_rle(row["segmentation"], *size)))

    def side(rows):
        rows = [{"area": area(row), "num_keypoints": len(sigmas), **row} for row in rows]
        return as_coco({**truth, "annotations": rows})

    run = COCOeval(side(truth["annotations"]), side(predictions), iou_type)
    run.params.kpt_oks_sigmas = np.array(sigmas)
    with contextlib.redirect_stdout(io.StringIO()):
        run.evaluate()
        run.accumulate()
        run.summarize()
    return dict(zip(KEYS[iou_type], run.stats, strict=False))
