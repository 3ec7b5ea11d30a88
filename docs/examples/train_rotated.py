"""Trains a very small YOLO on simulated rotated boxes, and registers it as a model that serves.

It needs no GPU and no downloaded weights or data, and writes its files to the current directory.
"""

import random
from pathlib import Path

import numpy as np
import yaml
from PIL import Image, ImageDraw
from ultralytics import YOLO

import mlflow_detmetrics as dm

COLOURS = ["red", "blue"]
NETWORK = {
    "nc": len(COLOURS),
    "backbone": [[-1, 1, "Conv", [channels, 3, 2]] for channels in (16, 32, 32, 32)],
    "head": [[-1, 1, "Conv", [32, 3, 1]], [[2, 4], 1, "OBB", ["nc", 1]]],
}


def simulate_image(rng):
    """An image with a turned bar in each half, and the text of its label file."""
    size = rng.choice([(320, 200), (333, 251)])
    image, labels = Image.new("RGB", size, "gray"), ""
    for across in (0.27, 0.73):
        label, centre = rng.randrange(len(COLOURS)), (across * size[0], rng.uniform(70, 130))
        bar = rng.uniform(35, 60) * np.array([-1, 1, 1, -1]) + 18j * np.array([-1, -1, 1, 1])
        bar *= np.exp(1j * rng.uniform(0, np.pi))
        corners = np.column_stack([bar.real, bar.imag]) + centre
        ImageDraw.Draw(image).polygon(corners.ravel().tolist(), COLOURS[label], "white", 2)
        labels += " ".join(map(str, [label, *(corners / size).ravel()])) + "\n"
    return image, labels


def simulate_data_set(root):
    rng = random.Random(0)
    for split, images in (("train", 64), ("val", 24)):
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True, exist_ok=True)
        for number in range(images):
            image, labels = simulate_image(rng)
            image.save(root / "images" / split / f"{number:02}.png")
            (root / "labels" / split / f"{number:02}.txt").write_text(labels)
    description = {"train": "images/train", "val": "images/val", "names": COLOURS}
    (root / "data.yaml").write_text(yaml.safe_dump(description))
    return root / "data.yaml"


if __name__ == "__main__":
    dm.autolog(register=dm.Gate("bars", at_least={"mAP_50": 0.1}, alias="champion"))

    data = simulate_data_set(Path("bars").absolute())
    Path("rotated.yaml").write_text(yaml.safe_dump(NETWORK))
    quickly = {"optimizer": "AdamW", "lr0": 0.01, "warmup_epochs": 0, "nbs": 4, "plots": False}
    model = YOLO("rotated.yaml", task="obb")
    model.train(data=data, epochs=20, imgsz=128, batch=4, mosaic=0, save_dir="turned", **quickly)
