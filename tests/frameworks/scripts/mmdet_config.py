"""Writes `config.py` and `by_iteration.py`: a very small Mask R-CNN for MMDetection's tools."""

import os
from pathlib import Path

import mmdet
from mmengine import Config

config = Config.fromfile(
    Path(mmdet.__file__).parent / ".mim/configs/mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py"
)
narrow = {"in_channels": 16, "num_classes": 2}
config.merge_from_dict(
    {
        "model.backbone": {
            "depth": 18,
            "base_channels": 8,
            "frozen_stages": -1,
            "init_cfg": None,
            "norm_eval": False,
        },
        "model.neck": {"in_channels": [8, 16, 32, 64], "out_channels": 16},
        "model.rpn_head": {"in_channels": 16, "feat_channels": 16},
        "model.roi_head.bbox_roi_extractor.out_channels": 16,
        "model.roi_head.mask_roi_extractor.out_channels": 16,
        "model.roi_head.bbox_head": {**narrow, "fc_out_channels": 32},
        "model.roi_head.mask_head": {**narrow, "conv_out_channels": 8, "num_convs": 1},
        "model.train_cfg.rcnn.sampler.num": 16,
        "model.train_cfg.rpn_proposal.max_per_img": 30,
        "model.test_cfg.rpn.max_per_img": 10,
        "train_cfg.max_epochs": 3,
        "optim_wrapper.optimizer": {"_delete_": True, "type": "Adam", "lr": 0.003},
        "default_hooks.checkpoint.save_best": "coco/segm_mAP",
        "env_cfg.dist_cfg.backend": "gloo",
        "randomness": {"seed": 0},
    }
)
config.param_scheduler = []
for part, split in (("train", "train"), ("val", "valid"), ("test", "test")):
    loader, truth = config[f"{part}_dataloader"], f"data/{split}/_annotations.coco.json"
    loader.update(num_workers=0, persistent_workers=False, batch_size=1)
    loader.dataset.update(data_root="", ann_file=truth, data_prefix={"img": f"data/{split}"})
    loader.dataset.metainfo = {"classes": ("blue", "red")}
    next(each for each in loader.dataset.pipeline if each.type == "Resize").scale = 96, 96
    if part != "train":
        config[f"{part}_evaluator"].ann_file = truth
backend = {"type": "MLflowVisBackend", "tracking_uri": os.environ["MLFLOW_TRACKING_URI"]}
config.visualizer.vis_backends = [backend | {"tracked_config_keys": ["train_cfg"]}]
config.dump("config.py")
config.train_cfg = {"type": "IterBasedTrainLoop", "max_iters": 80, "val_interval": 40}
config.default_hooks.checkpoint.update(by_epoch=False, interval=40)
config.default_hooks.logger.log_metric_by_epoch = config.log_processor.by_epoch = False
config.dump("by_iteration.py")
print(Path(mmdet.__file__).parent / ".mim/tools")
