"""A folder in which Ultralytics scripts run offline, with data sets and an MLflow store."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import mlflow
import numpy as np
from PIL import Image

NAMES = ["red", "blue"]
SIGMAS = [0.125]


class Project:
    def __init__(self, folder, database):
        self.folder = folder
        self.uri = f"sqlite:///{shutil.copy(database, folder)}"
        self.client = mlflow.MlflowClient(self.uri)
        fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
        (folder / "Ultralytics").mkdir()
        shutil.copy(fonts / "DejaVuSans.ttf", folder / "Ultralytics" / "Arial.ttf")

    def run(self, *arguments, experiment):
        # Ultralytics takes the first two for a test, and then leaves MLflow alone.
        hidden = ("PYTEST_", "GITHUB_ACTIONS", "MLFLOW_EXPERIMENT_")
        environment = {key: text for key, text in os.environ.items() if not key.startswith(hidden)}
        environment |= {
            "CUDA_VISIBLE_DEVICES": "",
            "MLFLOW_DETMETRICS_SPOOL": str(self.folder / "spool"),
            "MLFLOW_EXPERIMENT_NAME": experiment,
            "MLFLOW_TRACKING_URI": self.uri,
            "OMP_NUM_THREADS": "1",
            "YOLO_AUTOINSTALL": "false",
            "YOLO_CONFIG_DIR": str(self.folder),
            "YOLO_OFFLINE": "true",
        }
        command = [sys.executable, *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, timeout=900
        )
        assert done.returncode == 0, (done.stdout[-2000:] + done.stderr[-12000:]).decode(
            errors="replace"
        )

    def runs(self, job):
        return self.client.search_runs([self.client.get_experiment_by_name(job).experiment_id])

    def curve(self, job, key):
        (run,) = self.runs(job)
        points = self.client.get_metric_history(run.info.run_id, key)
        return sorted((point.step, point.value) for point in points)

    def warnings(self, job):
        return (self.folder / "seen" / f"{job}.log").read_text().splitlines()

    def derive_data_sets(self):
        """From the example's: validation images in two folders that share their file names."""
        shapes = self.folder / "shapes"
        for kind, suffix in (("images", "png"), ("labels", "txt")):
            for number, file in enumerate(sorted((shapes / kind / "val").iterdir())):
                copy = shapes / kind / "ab"[number % 2] / f"{number // 2}.{suffix}"
                copy.parent.mkdir(exist_ok=True)
                shutil.copy(file, copy)
        splits = {"train": "images/val", "val": ["images/a", "images/b"], "test": "images/val"}
        description = {**splits, "names": NAMES, "kpt_shape": [1, 2], "kpt_oks_sigmas": SIGMAS}
        (shapes / "folders.yaml").write_text(json.dumps(description))

        for name, line in (("outlines", as_outline), ("points", with_centre)):
            for file in shutil.copytree(shapes, self.folder / name).glob("labels/*/*.txt"):
                file.write_text("".join(line(*row) for row in rows_in(file)))
        for split in ("train", "val"):
            for name, source in zip(NAMES, "ab", strict=True):
                shutil.copytree(shapes / "images" / source, self.folder / "classes" / split / name)

    def truth(self, *folders):
        """A COCO data set from the label files, with ids in the order of the file names."""
        root = self.folder / "shapes"
        files = sorted(file for each in folders for file in (root / "images" / each).iterdir())
        images, objects = [], []
        for number, file in enumerate(files):
            with Image.open(file) as image:
                size = np.tile(image.size, 2)
            images.append(
                {
                    "id": number,
                    "file_name": _name(file),
                    "width": image.width,
                    "height": image.height,
                }
            )
            for label, x, y, w, h in rows_in(
                root / "labels" / file.parent.name / f"{file.stem}.txt"
            ):
                box = ([x - w / 2, y - h / 2, w, h] * size).tolist()
                objects.append({"image_id": number, "category_id": int(label), "bbox": box})
        categories = [{"id": label, "name": name} for label, name in enumerate(NAMES)]
        return {"images": images, "annotations": objects, "categories": categories}

    def predictions(self, job, validation, truth):
        """COCO results of what Ultralytics predicted."""
        ids = {image["file_name"]: image["id"] for image in truth["images"]}
        files = (self.folder / "seen").glob(f"{job}-{validation}-*.jsonl")
        lines = [json.loads(line) for file in files for line in file.read_text().splitlines()]
        assert sorted(_name(line[0]) for line in lines) == sorted(ids)
        return [
            {
                "image_id": ids[_name(path)],
                "category_id": int(label),
                "bbox": [left, top, right - left, bottom - top],
                "score": score,
                **shape,
            }
            for path, *columns in lines
            for (left, top, right, bottom), score, label, shape in zip(*columns, strict=True)
        ]


def with_shapes(truth):
    """With the outline and the centre of each box, as the derived label files have them."""

    def shapes(x, y, w, h):
        outline = [x, y, x + w, y, x + w, y + h, x, y + h]
        return {"segmentation": [outline], "keypoints": [x + w / 2, y + h / 2, 1]}

    return {**truth, "annotations": [row | shapes(*row["bbox"]) for row in truth["annotations"]]}


def _name(path):
    return "/".join(Path(path).parts[-2:])


def rows_in(file):
    return [list(map(float, line.split())) for line in file.read_text().splitlines()]


def with_centre(label, x, y, w, h):
    return f"{label:.0f} {x} {y} {w} {h} {x} {y}\n"


def as_outline(label, x, y, w, h):
    left, top, right, bottom = x - w / 2, y - h / 2, x + w / 2, y + h / 2
    return f"{label:.0f} {left} {top} {right} {top} {right} {bottom} {left} {bottom}\n"
