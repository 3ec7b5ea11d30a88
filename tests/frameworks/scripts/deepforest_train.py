"""DeepForest's validation, with a small detector, and pycocotools' view of all its images."""

import json
from pathlib import Path

import pandas as pd
import torch
from deepforest import main
from torchvision.models.detection import RetinaNet, anchor_utils

CLASSES = {7: "red", 3: "blue"}

for split in ("train", "valid"):
    truth = json.loads(Path(f"data/{split}/_annotations.coco.json").read_text())
    objects, rows = {each["image_id"]: each for each in truth["annotations"]}, []
    for image in truth["images"]:
        row = objects.get(image["id"], {"bbox": [0] * 4, "category_id": 7})
        x, y, width, height = row["bbox"]
        rows.append([image["file_name"], x, y, x + width, y + height, CLASSES[row["category_id"]]])
    columns = "image_path", "xmin", "ymin", "xmax", "ymax", "label"
    pd.DataFrame(rows, columns=columns).to_csv(f"{split}.csv", index=False)

torch.manual_seed(0)
backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 9, 8, 4), torch.nn.ReLU())
backbone.out_channels = 8
anchors = anchor_utils.AnchorGenerator(((32,),), ((1.0,),))
detector = RetinaNet(backbone, 2, min_size=64, anchor_generator=anchors, score_thresh=0.001)
settings = {
    "num_classes": 2,
    "workers": 0,
    "batch_size": 2,
    "model": {"name": None},
    "train": {"csv_file": "train.csv", "root_dir": "data/train", "epochs": 2, "lr": 0.02},
}
model = main.deepforest(model=detector, config_args=settings)
model.set_labels({"red": 0, "blue": 1})
model.config.validation.csv_file, model.config.validation.root_dir = "valid.csv", "data/valid"
model.create_trainer()
model.trainer.fit(model)

found = []
for images, _, names in model.val_dataloader():
    for name, each in zip(names, detector.eval()(images), strict=True):
        rows = zip(*(each[key].tolist() for key in ("boxes", "scores", "labels")), strict=True)
        found += [
            {"image_id": int(Path(name).stem), "category_id": [7, 3][label], "score": score}
            | {"bbox": [x, y, right - x, bottom - y]}
            for (x, y, right, bottom), score, label in rows
        ]
Path("found.json").write_text(json.dumps(found))
