"""Calibrate the gate's trial: how often do right models fail it, and wrong ones pass?

python tests/benchmarks/agreement.py

It trains two YOLO models on simulated images, and runs the real DETR on the public photos.
"""

import contextlib
import hashlib
import io
import logging
import os
import random
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from unittest import mock

import torch
import transformers
import yaml
from huggingface_hub import snapshot_download
from PIL import Image, ImageDraw
from ultralytics import YOLO

import mlflow_detmetrics as dm
from mlflow_detmetrics.serving import sample
from mlflow_detmetrics.serving.flavors import read_flavor
from mlflow_detmetrics.serving.labels import classes_by_label
from mlflow_detmetrics.serving.loading import loaded

ROOT = Path(__file__).resolve().parents[2]
COCO = ROOT.parent / "shared" / "data" / "coco-val2017-50-detr"
PHOTOS = 16, 4, 1
DRAWS = 3
QUICKLY = {"optimizer": "AdamW", "warmup_epochs": 0, "plots": False, "save_period": 1, "val": False}

outcomes = defaultdict(list)


@contextlib.contextmanager
def model(weights, flavor, **options):
    """Yields a function that tries it against some evidence, and notes the outcome as a `case`."""
    with loaded(weights, read_flavor(flavor, (), options)) as (detector, _):
        known = {}

        def answer(photo):
            if (key := hashlib.sha256(photo.read_bytes()).digest()) not in known:
                frame = detector.predict({"image": [photo]}, params={"score_threshold": 0})
                known[key] = frame.to_dict("records")[0]
            return known[key]

        def trial(case, evidence, folder):
            classes = classes_by_label(detector._model_impl.class_names, evidence)
            for count, seed in ((count, seed) for count in PHOTOS for seed in range(DRAWS)):
                with tempfile.TemporaryDirectory() as scratch:
                    shown = sample.Sample(evidence, folder, Path(scratch), count, seed)
                    answers = list(map(answer, shown.photos + shown.with_borders))
                    found, needed = shown.agreement(answers, classes)
                outcomes[case, count].append(found >= needed)

        yield trial


def cluttered_data_set(root):
    """Four classes of simulated shapes, on real photos."""
    rng, photos = random.Random(1), sorted((COCO / "photos").iterdir())
    for split, number in [("train", n) for n in range(160)] + [("val", n) for n in range(100)]:
        width, height = rng.choice([(400, 300), (300, 400), (480, 270), (333, 333)])
        image, lines = Image.open(rng.choice(photos)).convert("RGB").resize((width, height)), []
        for label in rng.choices(range(4), k=rng.randint(1, 6)):
            side, draw = rng.choice([22, 35, 60, 110]), ImageDraw.Draw(image)
            w, h = side * rng.uniform(0.7, 1.3), side * rng.uniform(0.7, 1.3)
            x, y = rng.uniform(0, width - w), rng.uniform(0, height - h)
            shape = draw.rectangle if label % 2 else draw.ellipse
            shape([x, y, x + w, y + h], ["red", "blue"][label // 2])
            box = (x + w / 2) / width, (y + h / 2) / height, w / width, h / height
            lines.append(" ".join(map(str, [label, *box])))
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True, exist_ok=True)
        image.save(root / "images" / split / f"{number}.jpg")
        (root / "labels" / split / f"{number}.txt").write_text("\n".join(lines))
    splits = {"train": "images/train", "val": "images/val", "names": list("abcd")}
    (root / "data.yaml").write_text(yaml.safe_dump(splits))
    return root / "data.yaml"


def validated(weights, data, **options):
    dm.autolog()
    with mock.patch.object(dm.Recorder, "_log") as log:
        YOLO(weights).val(data=data, plots=False, **options)
    dm.autolog(disable=True)
    return log.call_args.args[1]


def yolo(network, data, size, epochs, **training):
    run, folder = Path(f"run-{size}").absolute(), data.parent / "images" / "val"
    YOLO(network).train(
        data=data, imgsz=size, epochs=epochs[-1] + 1, save_dir=run, **QUICKLY, **training
    )
    files = [run / "weights" / f"epoch{epoch}.pt" for epoch in epochs]
    evidence = [validated(file, data) for file in files]
    for file, own in zip(files, evidence, strict=True):
        with model(file, "ultralytics") as trial:
            trial("Right: as validated", own, folder)
            trial("Right: other padding or precision", validated(file, data, rect=False), folder)
            if (loss := evidence[-1].summary["mAP"] - own.summary["mAP"]) > 0:
                trial(
                    f"Wrong: an epoch {'over' if loss > 0.2 else 'under'} 0.2 of mAP worse",
                    evidence[-1],
                    folder,
                )
        with model(file, "ultralytics", like_validation=False) as trial:
            trial("Right: other padding or precision", own, folder)
        with model(YOLO(file).export(format="onnx", simplify=False), "ultralytics") as trial:
            trial("Right: the ONNX export", own, folder)
    for side in (size // 2, size * 3 // 2, size * 2, 640):
        with model(files[-1], "ultralytics", imgsz=side) as trial:
            trial("Wrong: another input size", evidence[-1], folder)


def detr():
    weights, folder = snapshot_download("facebook/detr-resnet-50"), COCO / "photos"
    saved = {
        side: dm.evaluate(COCO / "truth.json", COCO / f"predictions-{side}.json")
        for side in (320, 800)
    }
    for side in (320, 480):
        size = {"shortest_edge": side, "longest_edge": round(side * 1333 / 800)}
        with model(weights, "transformers", size=size) as trial:
            for other, evidence in saved.items():
                trial(
                    "Right: as validated" if other == side else "Wrong: another input size",
                    evidence,
                    folder,
                )
            trial("Right: other padding or precision", in_padded_batches(weights, size), folder)


def in_padded_batches(weights, size):
    network = transformers.AutoModelForObjectDetection.from_pretrained(weights).eval()
    processor = transformers.AutoImageProcessor.from_pretrained(weights, size=size)
    evaluator, files = dm.Evaluator(COCO / "truth.json"), sorted((COCO / "photos").iterdir())
    for batch in (files[at : at + 5] for at in range(0, len(files), 5)):
        images = [Image.open(file).convert("RGB") for file in batch]
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
            outputs = network(**processor(images=images, return_tensors="pt"))
        outputs.logits, outputs.pred_boxes = outputs.logits.float(), outputs.pred_boxes.float()
        found = processor.post_process_object_detection(outputs, 0, [i.size[::-1] for i in images])
        evaluator.update([row | {"file_name": f.name} for row, f in zip(found, batch, strict=True)])
    return evaluator.compute()


def main():
    logging.getLogger("ultralytics").setLevel(logging.ERROR)
    sys.path.insert(0, str(ROOT / "docs" / "examples"))
    from train_ultralytics import NETWORK, simulate_data_set

    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        os.chdir(folder)
        Path("small.yaml").write_text(yaml.safe_dump(NETWORK))
        shapes, cluttered = (
            simulate_data_set(Path(folder, "shapes")),
            cluttered_data_set(Path(folder, "cluttered")),
        )
        yolo("small.yaml", shapes, 128, (0, 1, 3, 8, 20, 39), batch=4, nbs=4, lr0=0.01)
        yolo("yolo11n.yaml", cluttered, 192, (2, 5, 10, 22, 23), batch=8, nbs=8, lr0=0.003)
        detr()
    print("| Model | " + " | ".join(f"Passed on {count}" for count in PHOTOS) + " |")
    for case in sorted({case for case, _ in outcomes}):
        cells = (f"{sum(outcomes[case, n])} of {len(outcomes[case, n])}" for n in PHOTOS)
        print(f"| {case} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
