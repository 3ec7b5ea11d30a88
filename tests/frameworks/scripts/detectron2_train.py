"""A very small R-CNN with masks and keypoints, under detectron2's `DefaultTrainer`."""

import os

import numpy as np
import torch
from detectron2.config import get_cfg
from detectron2.data import MetadataCatalog
from detectron2.data.datasets import register_coco_instances
from detectron2.engine import DefaultTrainer, hooks
from detectron2.evaluation import COCOEvaluator
from detectron2.utils import comm
from detectron2.utils.env import seed_all_rng

np.bool = bool  # Its masks use this alias, which numpy 1.24 removed.
SIGMAS = [0.2] * 3


class Trainer(DefaultTrainer):
    @classmethod
    def build_evaluator(cls, cfg, name):
        return COCOEvaluator(name, output_dir="output", kpt_oks_sigmas=SIGMAS)

    def build_hooks(self):
        built = super().build_hooks()
        best = hooks.BestCheckpointer(self.cfg.TEST.EVAL_PERIOD, self.checkpointer, "bbox/AP")
        return [*built[:-1], best, built[-1]]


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
if "RANK" in os.environ:  # In place of its `launch`, which needs CUDA.
    torch.distributed.init_process_group("gloo")
    comm._LOCAL_PROCESS_GROUP = torch.distributed.new_group()
seed_all_rng(0)
Trainer(cfg).train()
