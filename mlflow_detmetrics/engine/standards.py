"""The published protocols, as data."""

from dataclasses import replace

import numpy as np

from .protocol import ALL_SIZES, CURVE_POINTS, Band, Protocol

_COCO = Protocol(
    name="coco",
    iou_type="bbox",
    iou_thresholds=tuple(np.linspace(0.5, 0.95, 10).tolist()),
    max_detections=(1, 10, 100),
    bands=(
        Band(ALL_SIZES, 0, 1e10),
        Band("small", 0, 32**2),
        Band("medium", 32**2, 96**2),
        Band("large", 96**2, 1e10),
    ),
    recall_points=CURVE_POINTS,
)
# Nose; then left and right eye, ear, shoulder, elbow, wrist, hip, knee and ankle.
_PERSON_SIGMAS = np.repeat([0.26, 0.25, 0.35, 0.79, 0.72, 0.62, 1.07, 0.87, 0.89], 2)[1:] / 10
_COCO_KEYPOINTS = replace(
    _COCO,
    iou_type="keypoints",
    max_detections=(20,),
    bands=tuple(band for band in _COCO.bands if band.name != "small"),
    keypoint_sigmas=tuple(_PERSON_SIGMAS.tolist()),
)
_VOC = Protocol(
    name="voc",
    iou_type="bbox",
    iou_thresholds=(0.5,),
    max_detections=(),
    bands=(Band(ALL_SIZES, 0, float(np.finfo(float).max)),),
    recall_points=(),
    pascal_rules=True,
)
# As the Python `voc_eval` makes them, with 0.3, 0.6 and 0.7 each a hair too high.
_VOC07 = replace(_VOC, name="voc07", recall_points=tuple(np.arange(0, 1.1, 0.1).tolist()))
_LVIS = replace(_COCO, name="lvis", max_detections=(300,), federated=True)

STANDARDS = {
    (protocol.name, iou_type): replace(protocol, iou_type=iou_type)
    for protocol in (_COCO, _VOC, _VOC07, _LVIS)
    for iou_type in ("bbox", "segm")
} | {("coco", "keypoints"): _COCO_KEYPOINTS}
