"""An example plugin: reads predictions from CSV, and logs the worst class's AP."""

import csv
from pathlib import Path

import numpy as np

import mlflow_detmetrics as dm


@dm.hookimpl
def detmetrics_read(source, request):
    is_csv = isinstance(source, Path) and source.suffix.lower() == ".csv"
    if request.role != "predictions" or not request.is_for("csv", recognised=is_csv):
        return None
    with source.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    return dm.Annotations(
        origin=source.name,
        image_ids=[row["image"] for row in rows],
        class_ids=[row["class"] for row in rows],
        boxes=np.array([[row[key] for key in "xywh"] for row in rows], float).reshape(-1, 4),
        scores=np.array([row["score"] for row in rows], float),
        locate=lambda row: f"{source.name}, line {row + 2}",
    )


@dm.hookimpl
def detmetrics_analyze(result):
    values = [row["AP"] for row in result.per_class.values() if row["AP"] is not None]
    return dm.Findings(scalars={"worst_AP": min(values, default=None)})
