"""Time the Evaluator beside torchmetrics, and how long an epoch holds the training thread.

python tests/benchmarks/training.py [SEED]
"""

import os
import statistics
import sys
import tempfile
import time

import mlflow
import numpy as np
import torch
from torchmetrics.detection import MeanAveragePrecision
from workloads import SHAPES, make

import mlflow_detmetrics as dm

BATCH = 16


def batches(seed):
    """The `coco` workload as a loader and a model would give it: tensors, image by image."""
    workload = make(SHAPES["coco"], seed)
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


def epoch(metric, loader, then=lambda result: result):
    start = time.perf_counter()
    for batch in loader:
        metric.update(*batch)
    outcome = then(metric.compute())
    return time.perf_counter() - start, outcome


def main(seed=0):
    loader = batches(int(seed))
    ours = [epoch(dm.Evaluator(box_format="xywh"), loader) for _ in range(5)]
    peer = MeanAveragePrecision(box_format="xywh", backend="faster_coco_eval")
    peer_seconds, peer_result = epoch(peer, loader)
    np.testing.assert_allclose(ours[0][1].summary["mAP"], peer_result["map"], atol=1e-6)
    seconds = statistics.median(each for each, _ in ours)
    print(f"Evaluator {seconds:.3f} s, torchmetrics {peer_seconds:.2f} s")
    print(f"{peer_seconds / seconds:.0f}x the speed of torchmetrics on faster-coco-eval")

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["MLFLOW_DETMETRICS_SPOOL"] = folder
        mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
        with mlflow.start_run():
            held = []
            for _ in range(5):
                metric = dm.Evaluator(box_format="xywh")
                held.append(epoch(metric, loader, lambda r: dm.log(r, synchronous=False))[0])
                time.sleep(3)  # The next epoch's training.
            dm.finish()
    print("training thread held, by epoch:", *(f"{each:.3f} s" for each in held))


if __name__ == "__main__":
    main(*sys.argv[1:])
