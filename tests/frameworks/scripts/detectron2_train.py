"""A training under detectron2's `DefaultTrainer`."""

import os

import torch
from detectron2.engine import DefaultTrainer, hooks
from detectron2.evaluation import COCOEvaluator
from detectron2.utils import comm
from detectron2.utils.env import seed_all_rng
from detectron2_config import cfg

SIGMAS = [0.2] * 3


class Trainer(DefaultTrainer):
    @classmethod
    def build_evaluator(cls, cfg, name):
        return COCOEvaluator(name, output_dir="output", kpt_oks_sigmas=SIGMAS)

    def build_hooks(self):
        built = super().build_hooks()
        best = hooks.BestCheckpointer(self.cfg.TEST.EVAL_PERIOD, self.checkpointer, "bbox/AP")
        return [*built[:-1], best, built[-1]]


if "RANK" in os.environ:  # In place of its `launch`, which needs CUDA.
    torch.distributed.init_process_group("gloo")
    comm._LOCAL_PROCESS_GROUP = torch.distributed.new_group()
seed_all_rng(0)
trainer = Trainer(cfg)
trainer.train()
trainer.test(cfg, trainer.model)
