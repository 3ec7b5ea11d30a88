"""The Evaluator beside torchmetrics, and what logging costs a training."""

import contextlib
import os
import tempfile
import time
from functools import partial
from unittest import mock

import mlflow
import numpy as np
import psutil
import torch
from timing import Row, medians
from torchmetrics.detection import MeanAveragePrecision
from workloads import SHAPES, make

import mlflow_detmetrics as dm

BATCH = 16
# torchmetrics rounds its own to float32, which moves mAP.
EXACT = {
    "iou_thresholds": np.linspace(0.5, 0.95, 10).tolist(),
    "rec_thresholds": np.linspace(0, 1, 101).tolist(),
}


def batches(name, seed):
    """A workload as a loader and a model would give it: tensors, image by image."""
    workload = make(SHAPES[name], seed)
    objects = {image["id"]: [] for image in workload.truth["images"]}
    for row in workload.truth["annotations"]:
        objects[row["image_id"]].append([*row["bbox"], row["category_id"], row["iscrowd"]])
    found, wanted = [], []
    for rows, truth in zip(np.split(workload.rows, len(objects)), objects.values(), strict=True):
        rows, truth = torch.tensor(rows).float(), torch.tensor(truth).float().reshape(-1, 6)
        boxes, scores = rows[:, 1:5].clone(), rows[:, 5].clone()
        found.append({"boxes": boxes, "scores": scores, "labels": rows[:, 6].long()})
        labels, crowd = truth[:, 4].long(), truth[:, 5].long()
        wanted.append({"boxes": truth[:, :4].clone(), "labels": labels, "iscrowd": crowd})
    return [(found[at : at + BATCH], wanted[at : at + BATCH]) for at in range(0, len(found), BATCH)]


def epoch(metric, loader):
    for batch in loader:
        metric.update(*batch)
    return metric.compute()


@contextlib.contextmanager
def fresh_run():
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, MLFLOW_DETMETRICS_SPOOL=folder),
    ):
        mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
        with mlflow.start_run(experiment_id=mlflow.create_experiment("timing", f"{folder}/runs")):
            yield
            dm.finish()


def evaluator(seed):
    for name, rounds in (("small", 5), ("coco", 2)):
        loader = batches(name, seed)
        peer = partial(MeanAveragePrecision, box_format="xywh", backend="faster_coco_eval", **EXACT)
        makers = {"ours": partial(dm.Evaluator, box_format="xywh"), "torchmetrics": peer}
        jobs = {who: lambda m=maker, b=loader: epoch(m(), b) for who, maker in makers.items()}
        seconds, outcomes = medians(jobs, rounds)
        both = outcomes["ours"].summary["mAP"], outcomes["torchmetrics"]["map"]
        np.testing.assert_allclose(*both, atol=1e-6)
        yield Row(f"`Evaluator`, `{name}` as tensors", seconds.pop("ours"), seconds)


def logging(seed):
    """The slowest of several epochs, the first included, and the memory after many."""
    loader, held, resident = batches("coco", seed), [], []
    with fresh_run():
        for at in range(100):
            start = time.perf_counter()
            dm.log(epoch(dm.Evaluator(box_format="xywh"), loader), synchronous=False)
            held.append(time.perf_counter() - start)
            resident.append(psutil.Process().memory_info().rss / 1e6)
            time.sleep(3 if at < 4 else 0)  # Training, during which the pictures are drawn.
    yield Row("Training thread: score and log `coco`, worst of 5 epochs", max(held[:5]), {})
    early, late = max(resident[10:30]), max(resident[80:])
    growth = f"{early:,.0f} MB resident by epoch 30, {late:,.0f} MB by 100"
    yield Row(f"The same, back to back ({growth})", float(np.median(held[5:])), {})
