"""Real trainers under `mlflow-detmetrics run`. Their scripts know nothing of us."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import mlflow
import numpy as np
import pytest
from PIL import Image, ImageDraw

SCRIPTS = Path(__file__).with_name("scripts")
CLASSES = {7: "red", 3: "blue"}  # Not in order of id, which frameworks treat differently.
SIDE = 64


def simulate_split(folder, images, seed):
    """Every third image has no objects. The others have a rectangle, with three keypoints."""
    random, entries, objects = np.random.default_rng(seed), [], []
    folder.mkdir(parents=True)
    for at in range(1, images + 1):
        photo = Image.new("RGB", (SIDE, SIDE), "gray")
        if at % 3:
            (x, y), (w, h) = random.integers(2, 20, 2).tolist(), random.integers(26, 42, 2).tolist()
            label = list(CLASSES)[at % 2]
            ImageDraw.Draw(photo).rectangle([x, y, x + w - 1, y + h - 1], CLASSES[label])
            points = [x + 4, y + 4, 2, x + w // 2, y + h // 2, 2, x + w - 4, y + h - 4, 2]
            objects.append(
                {"id": at, "image_id": at, "category_id": label, "iscrowd": 0, "area": w * h}
                | {"bbox": [x, y, w, h], "keypoints": points, "num_keypoints": 3}
                | {"segmentation": [[x, y, x + w, y, x + w, y + h, x, y + h]]}
            )
        photo.save(folder / f"{at}.png")
        entries.append({"id": at, "file_name": f"{at}.png", "width": SIDE, "height": SIDE})
    classes = [{"id": key, "name": name, "supercategory": "shape"} for key, name in CLASSES.items()]
    truth = {"info": {}, "images": entries, "annotations": objects, "categories": classes}
    (folder / "_annotations.coco.json").write_text(json.dumps(truth))


class Workshop:
    """A folder with simulated data and a store, in which one Python runs commands."""

    def __init__(self, folder, python):
        self.folder, self.python, self.uri = folder, Path(python), f"sqlite:///{folder}/mlflow.db"
        for seed, (split, images) in enumerate({"train": 24, "valid": 11, "test": 6}.items()):
            simulate_split(folder / "data" / split, images, seed)
        shutil.copytree(SCRIPTS, folder, dirs_exist_ok=True)
        (folder / "Ultralytics").mkdir()
        font = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
        shutil.copy(font, folder / "Ultralytics" / "Arial.ttf")

    def run(self, *words, **variables):
        """Returns all that was printed."""
        hidden = "PYTEST_", "GITHUB_ACTIONS", "MLFLOW_EXPERIMENT_", "MLFLOW_DETMETRICS_"
        environment = {key: text for key, text in os.environ.items() if not key.startswith(hidden)}
        environment |= {
            "PATH": f"{self.python.parent}{os.pathsep}{os.environ['PATH']}",
            "CUDA_VISIBLE_DEVICES": "",
            "MLFLOW_DETMETRICS_SPOOL": str(self.folder / "spool"),
            "MLFLOW_TRACKING_URI": self.uri,
            "NO_ALBUMENTATIONS_UPDATE": "1",
            "OMP_NUM_THREADS": "1",
            "YOLO_AUTOINSTALL": "false",
            "YOLO_CONFIG_DIR": str(self.folder),
            "YOLO_OFFLINE": "true",
            **variables,
        }
        done = subprocess.run(
            list(map(str, words)),
            cwd=self.folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=900,
        )
        (self.folder / "printed.txt").write_bytes(done.stdout)
        printed = done.stdout.decode(errors="replace")
        assert done.returncode == 0, printed[-6000:]
        return printed

    def launch(self, line, **variables):
        """`line` is what follows `mlflow-detmetrics run`. Returns our warnings and decisions."""
        printed = self.run("mlflow-detmetrics", "run", *line.split(), **variables)
        marks = "mlflow-detmetrics:", "mlflow-detmetrics, in", "The model of step"
        return [each for each in printed.splitlines() if any(mark in each for mark in marks)]

    @property
    def client(self):
        return mlflow.MlflowClient(self.uri)

    def runs(self):
        experiments = [each.experiment_id for each in self.client.search_experiments()]
        return self.client.search_runs(experiments, order_by=["start_time"])

    def curve(self, key, run=None):
        (run,) = [run] if run else self.runs()
        points = self.client.get_metric_history(run.info.run_id, key)
        return sorted((point.step, point.value) for point in points)

    def saved(self, name):
        return json.loads((self.folder / name).read_text())

    def registered_step(self):
        (version,) = self.client.search_model_versions()
        return int(version.tags["detmetrics.step"])


def named_by(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


@pytest.fixture
def current(tmp_path):
    pytest.importorskip("torchvision")
    return Workshop(tmp_path, sys.executable)


@pytest.fixture
def oldest(tmp_path):
    """Python 3.10 and numpy 1.26, with the lowest version of each framework."""
    return Workshop(tmp_path, named_by("OLDEST_FRAMEWORKS_PYTHON"))


@pytest.fixture
def libraries(tmp_path):
    return Workshop(tmp_path, named_by("LIGHTNING_LIBRARIES_PYTHON"))


@pytest.fixture
def references():
    """The folder `references/detection` of torchvision's source."""
    return named_by("TORCHVISION_REFERENCES")
