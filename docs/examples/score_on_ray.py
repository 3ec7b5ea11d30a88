"""Runs a detector over shards of a data set on Ray, and merges one Evaluator per shard.

The images and the detector are simulated. Put your own in `detect`, and point `ray.init` at your
cluster.
"""

import functools

import numpy as np
import ray

import mlflow_detmetrics as dm

IMAGES, SHARDS, BATCH = 2000, 8, 50


def detect(image_id):
    """One image's prediction and target. Scores have two digits, so many of them tie."""
    rng = np.random.default_rng(image_id)
    corners = rng.uniform(0, 400, (6, 2))
    boxes, labels = (
        np.hstack([corners, corners + rng.uniform(20, 150, (6, 2))]),
        rng.integers(3, size=6),
    )
    found = {
        "boxes": boxes + rng.normal(0, 3, (6, 4)),
        "labels": labels,
        "scores": rng.random(6).round(2),
    }
    return found, {"boxes": boxes, "labels": labels, "image_id": image_id}


def fill_evaluator(image_ids):
    evaluator = dm.Evaluator(class_names=["person", "car", "dog"])
    for at in range(0, len(image_ids), BATCH):
        predictions, targets = zip(*map(detect, image_ids[at : at + BATCH]), strict=True)
        evaluator.update(predictions, targets)
    return evaluator


def score_on_cluster():
    task = ray.remote(fill_evaluator)  # Ask for what a shard needs: ray.remote(num_gpus=1)(...)
    shards = [task.remote(range(shard, IMAGES, SHARDS)) for shard in range(SHARDS)]
    return functools.reduce(dm.Evaluator.merge, map(ray.get, shards)).compute()


if __name__ == "__main__":
    ray.init()
    print(score_on_cluster())
