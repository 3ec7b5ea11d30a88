"""A user's script: trains a small YOLO for each task with a gate, and exports the first."""

import shutil
import sys
from pathlib import Path

import yaml
from ultralytics import YOLO

import mlflow_detmetrics as dm

sys.path.insert(0, str(Path(__file__).parents[2] / "docs" / "examples"))
sys.path.insert(0, str(Path(__file__).parents[2]))
from train_ultralytics import NETWORK, simulate_data_set

from tests.support.ultralytics_project import SIGMAS, as_outline, rows_in, with_centre

QUICKLY = {"optimizer": "AdamW", "lr0": 0.01, "warmup_epochs": 0, "nbs": 4, "plots": False}
TASKS = {
    "detect": ("val", ["Detect", ["nc"]], None),
    "segment": ("val/segm", ["Segment", ["nc", 8, 16]], as_outline),
    "pose": ("val/keypoints", ["Pose", ["nc", "kpt_shape"]], with_centre),
}

for task, (prefix, head, line) in TASKS.items():
    data = simulate_data_set(Path(task).absolute())
    for file in Path(task).glob("labels/*/*.txt") if line else ():
        file.write_text("".join(line(*row) for row in rows_in(file)))
    points = {"kpt_shape": [1, 2], "kpt_oks_sigmas": SIGMAS} if task == "pose" else {}
    data.write_text(yaml.safe_dump(yaml.safe_load(data.read_text()) | points))
    network = NETWORK | points | {"head": [NETWORK["head"][0], [[2, 4], 1, *head]]}
    Path(f"{task}.yaml").write_text(yaml.safe_dump(network))

    dm.autolog(register=dm.Gate(task, prefix=prefix, alias="champion"))
    model = YOLO(f"{task}.yaml", task=task)
    model.train(
        data=data, epochs=10, imgsz=128, batch=4, save_dir=f"{task}-run", save_period=9, **QUICKLY
    )
    shutil.copy(YOLO(model.trainer.best).export(format="onnx", simplify=False), f"{task}.onnx")
