"""Reads what Ultralytics' own writers make of one detection."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

import mlflow_detmetrics as dm
from tests.support.label_files import SIZE, scene_of, write

pytestmark = pytest.mark.skipif(not find_spec("ultralytics"), reason="needs Ultralytics")

WRITERS = """
import json, numpy, torch
from ultralytics.engine.results import Results
from ultralytics.models.yolo.detect import DetectionValidator

boxes = torch.tensor([[80, 30, 120, 70, 0.9, 1]])
masks = torch.zeros(1, 100, 200)
masks[0, 30:71, 80:121] = 1
for task, shapes in {
    "bbox": {"boxes": boxes},
    "segm": {"boxes": boxes, "masks": masks},
    "keypoints": {"boxes": boxes, "keypoints": torch.tensor([[[90, 40, 0.8], [110, 60, 0.7]]])},
    "rotated": {"obb": torch.tensor([[100, 50, 40, 20, 0.5, 0.9, 1]])},
}.items():
    result = Results(numpy.zeros((100, 200, 3), "uint8"), "007.jpg", {0: "a", 1: "b"}, **shapes)
    result.save_txt(f"{task}/labels/007.txt", save_conf=True)
    result.save_txt(f"{task}-unscored/labels/007.txt")

validator = DetectionValidator()
validator.jdict, validator.class_map = [], [1, 2]
found = {"bboxes": boxes[:, :4], "conf": boxes[:, 4], "cls": boxes[:, 5]}
validator.pred_to_json(found, {"im_file": "images/007.jpg"})
with open("predictions.json", "w") as file:
    json.dump(validator.jdict, file)
"""
LABELS = {
    "bbox": "1 .5 .5 .2 .4",
    "segm": "1 .4 .3 .6 .3 .6 .7 .4 .7",
    "keypoints": "1 .5 .5 .2 .4 .45 .4 2 .55 .6 2",
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    offline = {"YOLO_CONFIG_DIR": str(folder), "YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
    subprocess.run(
        [sys.executable, "-c", WRITERS], cwd=folder, env=os.environ | offline, check=True
    )
    return folder


def truth_for(task, folder):
    write(folder, {"images/007.jpg": SIZE, "labels/007.txt": LABELS[task]})
    return dm.read_truth(folder, class_names=["a", "b"])


@pytest.mark.parametrize("task", LABELS)
def test_saved_labels(runs, tmp_path, task):
    truth = truth_for(task, tmp_path)
    sigmas = [0.1, 0.1] if task == "keypoints" else None
    result = dm.evaluate(truth, runs / task, iou_type=task, keypoint_sigmas=sigmas)
    assert result.summary["mAP"] == pytest.approx(1)
    with pytest.raises(dm.InputError, match="save_conf=True"):
        dm.read_predictions(runs / f"{task}-unscored", truth)


def test_saved_rotated_boxes(runs, tmp_path):
    with pytest.raises(dm.InputError, match="iou_type='obb'"):
        dm.evaluate(truth_for("bbox", tmp_path), runs / "rotated")


def test_saved_json(runs, tmp_path):
    found = dm.read_predictions(runs / "predictions.json", truth_for("bbox", tmp_path))
    assert scene_of(found) == {"007": [("b", (80, 30, 40, 40))]}
