"""Lightning modules that replay simulated detections, and what pycocotools makes of those."""

import contextlib
import io

import lightning.pytorch as pl
import numpy as np
import torch
from pycocotools.cocoeval import COCOeval
from torch.utils.data import DataLoader
from torchmetrics.detection import MeanAveragePrecision

from tests.support.reference import as_coco

WIDTH, HEIGHT = 512, 256  # Powers of two, so that fractions of them are exact.
KEYS = ["mAP", "mAP_50", "mAP_75", "mAP_small", "mAP_medium", "mAP_large"]


class Scenes(torch.utils.data.Dataset):
    """Pairs of a prediction and a target without ids, with objects of every size."""

    classes = ("cat", "dog")

    def __init__(self, size=7, seed=0):
        random = np.random.default_rng(seed)
        self.images = [self._image(random) for _ in range(size)]

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        return self.images[index]

    @staticmethod
    def _image(random):
        sides = np.array([[20, 24], [28, 30], [50, 40], [70, 90], [110, 100], [150, 120]])
        corners = random.integers(20, 120, (6, 2)) * [3, 1]
        boxes = np.hstack([corners, corners + sides])
        found = boxes + (random.uniform(-0.15, 0.15, (6, 4)) * np.tile(sides, 2)).round()
        labels, scores = torch.tensor(random.integers(0, 2, 6)), torch.tensor(random.random(6))
        prediction = {"boxes": torch.tensor(found).float(), "labels": labels, "scores": scores}
        return prediction, {"boxes": torch.tensor(boxes).float(), "labels": labels}

    def coco(self):
        """The truth and the predictions as COCO's JSON."""
        rows = [], []
        for image, sides in enumerate(self.images):
            for side, listed in zip(sides, rows, strict=True):
                for at, (x, y, right, bottom) in enumerate(side["boxes"].tolist()):
                    row = {"image_id": image, "bbox": [x, y, right - x, bottom - y]}
                    row["category_id"] = int(side["labels"][at])
                    listed.append(
                        row | ({"score": float(side["scores"][at])} if "scores" in side else {})
                    )
        images = [{"id": image} for image in range(len(self))]
        categories = [{"id": key, "name": name} for key, name in enumerate(self.classes)]
        return {"images": images, "categories": categories, "annotations": rows[1]}, rows[0]

    def reference(self):
        truth, predictions = self.coco()
        run = COCOeval(as_coco(truth), as_coco({**truth, "annotations": predictions}), "bbox")
        with contextlib.redirect_stdout(io.StringIO()):
            run.evaluate()
            run.accumulate()
            run.summarize()
        assert min(run.stats[:6]) > 0
        return dict(zip(KEYS, run.stats, strict=False))


def collate(images):
    return [image[0] for image in images], [image[1] for image in images]


def loader(scenes=None):
    return DataLoader(Scenes() if scenes is None else scenes, batch_size=2, collate_fn=collate)


class SpawningData(pl.LightningDataModule):
    """As on Windows and macOS, a worker gets a pickle of the module, and so of its trainer."""

    def collate(self, images):
        return collate(images)

    def train_dataloader(self):
        return loader()

    def val_dataloader(self):
        workers = {"num_workers": 1, "multiprocessing_context": "spawn"}
        return DataLoader(Scenes(), batch_size=2, collate_fn=self.collate, **workers)


def returns_pair(module, predictions, targets):
    return predictions, targets


def updates_metric(module, predictions, targets):
    module.metric.update(predictions, targets)


class Replaying:
    """`step(module, predictions, targets)` is the body of the validation and test steps."""

    def __init__(
        self, step=returns_pair, *, box_format="xyxy", iou_type="bbox", fails_in_epoch=None
    ):
        super().__init__()
        self.step, self.fails_in_epoch, self.lr = step, fails_in_epoch, 0.1
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.metric = MeanAveragePrecision(box_format=box_format, iou_type=iou_type)

    def training_step(self, batch, batch_idx):
        if self.current_epoch == self.fails_in_epoch:
            raise RuntimeError("the training broke")
        return self.weight.square().sum()

    def validation_step(self, batch, batch_idx, dataloader_idx=0):
        return self.step(self, *batch)

    test_step = validation_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.lr)


class Replay(Replaying, pl.LightningModule):
    pass


def trainer(package=pl, **options):
    quiet = {"enable_progress_bar": False, "enable_model_summary": False}
    return package.Trainer(**{"max_epochs": 2, "accelerator": "cpu", **quiet, **options})


def logged(run, prefix="val"):
    return {key: run.data.metrics[f"{prefix}/{key}"] for key in KEYS}


class Drifting(Replay):
    """Its loss is least in epoch 1, its mAP greatest in epoch 2, and each epoch has its own."""

    LOSSES, SHIFTS = (3.0, 1.0, 2.0, 4.0), (9, 4, 0, 6)

    def validation_step(self, batch, batch_idx):
        self.log("val_loss", self.LOSSES[self.current_epoch], batch_size=1)
        shift = self.SHIFTS[self.current_epoch]
        return [{**image, "boxes": image["boxes"] + shift} for image in batch[0]], batch[1]
