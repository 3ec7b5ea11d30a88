"""torchgeo's detection task, with a checkpoint that is chosen by `val/mAP`."""

import json
from pathlib import Path

import torch
from lightning import Trainer, seed_everything
from lightning.pytorch.callbacks import ModelCheckpoint
from torchgeo.tasks import ObjectDetection
from torchvision.io import decode_image


def loader(split):
    truth = json.loads(Path(f"data/{split}/_annotations.coco.json").read_text())

    def collate(rows):
        boxes = torch.tensor([row["bbox"] for row in rows]).float()
        boxes[:, 2:] += boxes[:, :2]
        return {
            "image": torch.stack(
                [decode_image(f"data/{split}/{row['image_id']}.png") / 255 for row in rows]
            ),
            "bbox_xyxy": list(boxes[:, None]),
            "label": [torch.tensor([1 + (row["category_id"] == 3)]) for row in rows],
        }

    return torch.utils.data.DataLoader(truth["annotations"], 4, collate_fn=collate)


seed_everything(0)
task = ObjectDetection(backbone="resnet18", num_classes=3, lr=0.0003)
task.model.transform.min_size = (64,)
task.model.rpn._post_nms_top_n = {"training": 20, "testing": 10}
best = ModelCheckpoint(monitor="val/mAP", mode="max")
Trainer(max_epochs=3, callbacks=[best], logger=False).fit(task, loader("train"), loader("valid"))
Path("best.json").write_text(json.dumps(best.best_model_score.item()))
