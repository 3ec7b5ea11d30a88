"""Trains a very small YOLO on simulated shapes, and logs every epoch's validation to MLflow.

It needs no GPU and no downloaded weights or data, and writes its files to the current directory.
"""

import random
from pathlib import Path

import yaml
from PIL import Image, ImageDraw
from ultralytics import YOLO

import mlflow_detmetrics as dm

COLOURS = ["red", "blue"]
SIZES = [(320, 200), (190, 300), (333, 251)]
NETWORK = {
    "nc": len(COLOURS),
    "backbone": [[-1, 1, "Conv", [channels, 3, 2]] for channels in (8, 16, 32, 32)],
    "head": [[-1, 1, "Conv", [32, 3, 1]], [[2, 4], 1, "Detect", ["nc"]]],
}


def simulate_image(rng):
    """An image with up to three coloured boxes, and the text of its label file."""
    width, height = rng.choice(SIZES)
    image, labels = Image.new("RGB", (width, height), "gray"), ""
    for _ in range(rng.randint(0, 3)):
        label, side = rng.randrange(len(COLOURS)), rng.choice([26, 60, 110])
        w, h = side + rng.randint(-3, 3), side + rng.randint(-3, 3)
        x, y = rng.randrange(width - w), rng.randrange(height - h)
        ImageDraw.Draw(image).rectangle([x, y, x + w, y + h], COLOURS[label], "white", 2)
        labels += f"{label} {(x + w / 2) / width} {(y + h / 2) / height} {w / width} {h / height}\n"
    return image, labels


def simulate_data_set(root):
    rng = random.Random(0)
    for split, images in (("train", 64), ("val", 15)):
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
    dm.autolog()  # The only line that logging takes.

    data = simulate_data_set(Path("shapes").absolute())
    Path("small.yaml").write_text(yaml.safe_dump(NETWORK))
    quickly = {"optimizer": "AdamW", "lr0": 0.01, "warmup_epochs": 0, "nbs": 4, "plots": False}
    model = YOLO("small.yaml", task="detect")
    model.train(data=data, epochs=16, imgsz=128, batch=4, save_dir="training", **quickly)
