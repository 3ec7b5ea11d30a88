"""Rank 0 scores simulated poses with torchvision's `CocoEvaluator`, and never synchronises it."""

import json
from datetime import timedelta
from pathlib import Path

import numpy as np
import torch
from coco_eval import CocoEvaluator
from pycocotools.coco import COCO


def near(row):
    (x, y, w, h), off = row["bbox"], row["id"]
    points = torch.tensor(row["keypoints"]).view(1, 3, 3) + torch.tensor([off, 0.0, 0])
    return {
        "boxes": torch.tensor([[x + off, y, x + w, y + h]]).float(),
        "keypoints": points,
        "labels": torch.tensor([row["category_id"]]),
        "scores": torch.tensor([1 / row["id"]]),
    }


torch.distributed.init_process_group("gloo", timeout=timedelta(seconds=90))
if torch.distributed.get_rank() == 0:
    truth = COCO("data/valid/_annotations.coco.json")
    evaluator = CocoEvaluator(truth, ["bbox", "keypoints"])
    evaluator.coco_eval["keypoints"].params.kpt_oks_sigmas = np.array([0.05, 0.1, 0.2])
    evaluator.update({row["image_id"]: near(row) for row in truth.anns.values()})
    evaluator.accumulate()
    evaluator.summarize()
    figures = [each.stats[0] for each in evaluator.coco_eval.values()]
    Path("figures.json").write_text(json.dumps(figures))
torch.distributed.barrier()
torch.distributed.destroy_process_group()
