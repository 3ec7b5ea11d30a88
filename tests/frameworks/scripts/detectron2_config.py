"""Registers the data, and makes `cfg`: a very small R-CNN with masks and keypoints."""

import numpy as np
from detectron2.config import get_cfg
from detectron2.data import MetadataCatalog
from detectron2.data.datasets import register_coco_instances

np.bool = bool  # Its masks use this alias, which numpy 1.24 removed.
for split in ("train", "valid"):
    register_coco_instances(split, {}, f"data/{split}/_annotations.coco.json", f"data/{split}")
    MetadataCatalog.get(split).set(keypoint_names=list("abc"), keypoint_flip_map=[])
settings = {
    "DATASETS": {"TRAIN": ("train",), "TEST": ("valid",)},
    "DATALOADER": {"NUM_WORKERS": 0},
    "INPUT": {"MIN_SIZE_TRAIN": (96,), "MIN_SIZE_TEST": 96, "RANDOM_FLIP": "none"},
    "MODEL": {"DEVICE": "cpu", "MASK_ON": True, "KEYPOINT_ON": True, "PIXEL_STD": [58.0] * 3},
    "MODEL.BACKBONE": {"FREEZE_AT": 0},
    "MODEL.RESNETS": {
        "NORM": "BN",
        "STEM_OUT_CHANNELS": 8,
        "RES2_OUT_CHANNELS": 8,
        "WIDTH_PER_GROUP": 4,
        "OUT_FEATURES": ["res2"],
    },
    "MODEL.ANCHOR_GENERATOR": {"SIZES": [[48]]},
    "MODEL.RPN": {"IN_FEATURES": ["res2"], "POST_NMS_TOPK_TRAIN": 30, "POST_NMS_TOPK_TEST": 10},
    "MODEL.ROI_HEADS": {
        "NAME": "StandardROIHeads",
        "IN_FEATURES": ["res2"],
        "NUM_CLASSES": 2,
        "BATCH_SIZE_PER_IMAGE": 16,
    },
    "MODEL.ROI_BOX_HEAD": {"NAME": "FastRCNNConvFCHead", "NUM_FC": 1, "FC_DIM": 32},
    "MODEL.ROI_MASK_HEAD": {"CONV_DIM": 8},
    "MODEL.ROI_KEYPOINT_HEAD": {"CONV_DIMS": (8,), "NUM_KEYPOINTS": 3},
    "SOLVER": {
        "IMS_PER_BATCH": 2,
        "MAX_ITER": 150,
        "BASE_LR": 0.01,
        "WARMUP_ITERS": 0,
        "STEPS": (),
    },
    "TEST": {"EVAL_PERIOD": 50},
}
cfg = get_cfg()
for section, values in settings.items():
    for key, value in values.items():
        cfg.merge_from_list([f"{section}.{key}", value])
