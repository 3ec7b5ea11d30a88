"""The loop of torchvision's tutorial, on its `references/detection`: `SCRIPT [EVALUATOR]`."""

import json
import os
import sys
from importlib import import_module
from pathlib import Path

import coco_utils
import engine
import torch
import transforms
from torchvision.models.detection import MaskRCNN, faster_rcnn, mask_rcnn, rpn


def data_set(split):
    steps = (
        coco_utils.ConvertCocoPolysToMask(),
        transforms.PILToTensor(),
        transforms.ConvertImageDtype(torch.float),
    )
    folder = f"data/{split}"
    return coco_utils.CocoDetection(
        folder, f"{folder}/_annotations.coco.json", transforms.Compose(steps)
    )


def loader(images, sampler=None):
    return torch.utils.data.DataLoader(
        images, 2, sampler=sampler, collate_fn=lambda rows: tuple(zip(*rows, strict=True))
    )


def small_model():
    torch.manual_seed(0)
    backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 5, 4, 2), torch.nn.ReLU())
    backbone.out_channels = 8
    return MaskRCNN(
        backbone,
        min_size=64,
        rpn_anchor_generator=rpn.AnchorGenerator(((32,),), ((1.0,),)),
        rpn_post_nms_top_n_train=30,
        rpn_post_nms_top_n_test=10,
        box_head=faster_rcnn.TwoMLPHead(8 * 49, 32),
        box_predictor=faster_rcnn.FastRCNNPredictor(32, 8),
        mask_head=torch.nn.Identity(),
        mask_predictor=mask_rcnn.MaskRCNNPredictor(8, 8, 8),
    )


validation, sampler = data_set("valid"), None
if "RANK" in os.environ:
    torch.distributed.init_process_group("gloo")
    engine.utils.MetricLogger.synchronize_between_processes = lambda _: None  # It needs CUDA.
    sampler = torch.utils.data.DistributedSampler(validation, shuffle=False)
if sys.argv[1:]:
    module, _, name = sys.argv[1].rpartition(".")
    library = import_module(module.partition(".")[0])
    engine.CocoEvaluator = getattr(import_module(module), name)
    engine.get_coco_api_from_dataset = lambda _: library.COCO("data/valid/_annotations.coco.json")
model, figures = small_model(), []
optimiser = torch.optim.Adam(model.parameters(), 0.01)
for epoch in (1, 2):
    engine.train_one_epoch(model, optimiser, loader(data_set("train")), "cpu", epoch, 100)
    evaluator = engine.evaluate(model, loader(validation, sampler), torch.device("cpu"))
    figures.append([float(evaluator.coco_eval[kind].stats[0]) for kind in ("bbox", "segm")])
if os.environ.get("RANK", "0") == "0":
    Path("figures.json").write_text(json.dumps(figures))
