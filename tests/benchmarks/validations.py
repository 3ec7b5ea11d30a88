"""`FRAMEWORK [masks]`: three validations of a standard model, in a script that knows nothing of us.

The photos are simulated. The weights are random, and every image gets all its detections.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
IMAGES = 128 if DEVICE == "cuda" else 4
EPOCHS, BATCH, CLASSES, OBJECTS = 3, 8 if DEVICE == "cuda" else 2, 80, 7
SIZE = np.array([640, 480])
NAMES = [f"class_{at}" for at in range(CLASSES)]


def simulate(images):
    """Ellipses, as COCO's and as YOLO's labels."""
    random, entries, objects = np.random.default_rng(0), [], []
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    for folder in ("images", "labels"):
        Path(folder).mkdir()
    for at in range(images):
        photo, lines = Image.new("RGB", tuple(SIZE), "gray"), []
        for label in random.integers(CLASSES, size=OBJECTS).tolist():
            size = random.uniform(20, 300, 2)
            corner = random.uniform(0, SIZE - size)
            outline = corner + size * (1 + np.c_[np.cos(angles), np.sin(angles)]) / 2
            ImageDraw.Draw(photo).polygon(outline.ravel().tolist(), (3 * label, 0, 255 - label))
            lines.append(" ".join(map(str, [label, *(outline / SIZE).ravel()])))
            objects.append(
                {"id": len(objects) + 1, "image_id": at, "category_id": label + 1, "iscrowd": 0}
                | {"bbox": [*corner, *size], "area": size.prod() * np.pi / 4}
                | {"segmentation": [outline.ravel().tolist()]}
            )
        photo.save(f"images/{at}.jpg")
        Path(f"labels/{at}.txt").write_text("\n".join(lines))
        entries.append({"id": at, "file_name": f"{at}.jpg", "width": 640, "height": 480})
    classes = [{"id": at + 1, "name": name} for at, name in enumerate(NAMES)]
    truth = {"info": {}, "images": entries, "annotations": objects, "categories": classes}
    Path("truth.json").write_text(json.dumps(truth))


def ultralytics(masks):
    from ultralytics import YOLO

    Path("few.txt").write_text("./images/0.jpg\n./images/1.jpg")
    data = {"path": str(Path.cwd()), "train": "few.txt", "val": "images", "names": NAMES}
    Path("data.yaml").write_text(json.dumps(data))
    model = YOLO("yolo11n-seg.yaml" if masks else "yolo11n.yaml")
    model.train(data="data.yaml", epochs=EPOCHS, batch=BATCH, conf=1e-9, amp=False, plots=False)


def r_cnn(masks):
    from torchvision.models import detection

    kind = detection.maskrcnn_resnet50_fpn if masks else detection.fasterrcnn_resnet50_fpn
    return kind(weights_backbone=None, num_classes=CLASSES + 1, box_score_thresh=0).to(DEVICE)


def loader():
    import coco_utils
    import transforms

    steps = coco_utils.ConvertCocoPolysToMask(), transforms.PILToTensor()
    convert = transforms.Compose([*steps, transforms.ConvertImageDtype(torch.float)])
    return torch.utils.data.DataLoader(
        coco_utils.CocoDetection("images", "truth.json", convert),
        BATCH,
        num_workers=4 * (DEVICE == "cuda"),
        collate_fn=lambda rows: tuple(zip(*rows, strict=True)),
    )


def torchvision(masks):
    import engine

    model = r_cnn(masks)
    for _ in range(EPOCHS):
        engine.evaluate(model, loader(), torch.device(DEVICE))


def lightning(masks):
    import lightning

    class Detector(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = r_cnn(masks)

        def training_step(self, batch):
            return None

        def validation_step(self, batch):
            return self.model(batch[0]), batch[1]

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters())

    quick = {"limit_train_batches": 1, "num_sanity_val_steps": 0, "enable_checkpointing": False}
    lightning.Trainer(max_epochs=EPOCHS, devices=1, **quick).fit(Detector(), loader(), loader())


def transformers(_):
    import transformers
    from torchvision.datasets import CocoDetection

    def collate(rows):
        photos, objects = zip(*rows, strict=True)
        labels = [{"image_id": each[0]["image_id"], "annotations": each} for each in objects]
        return dict(processor(list(photos), annotations=labels, return_tensors="pt"))

    processor, data = transformers.DetrImageProcessor(), CocoDetection("images", "truth.json")
    backbone = transformers.ResNetConfig(out_features=["stage4"])
    config = transformers.DetrConfig(backbone_config=backbone, num_labels=CLASSES + 1)
    arguments = transformers.TrainingArguments(
        max_steps=EPOCHS,
        eval_strategy="steps",
        eval_steps=1,
        per_device_train_batch_size=1,
        per_device_eval_batch_size=BATCH,
        dataloader_num_workers=4 * (DEVICE == "cuda"),
        remove_unused_columns=False,
        save_strategy="no",
    )
    model = transformers.DetrForObjectDetection(config)
    transformers.Trainer(model, arguments, collate, data, data).train()


def mmdetection(masks):
    import mmdet
    from mmengine import Config
    from mmengine.runner import Runner

    name = "mask_rcnn/mask-rcnn" if masks else "faster_rcnn/faster-rcnn"
    configs = Path(mmdet.__file__).parent / ".mim/configs"
    config = Config.fromfile(configs / f"{name}_r50_fpn_1x_coco.py")
    config.train_cfg = {"type": "IterBasedTrainLoop", "max_iters": EPOCHS, "val_interval": 1}
    config.model.backbone.init_cfg = config.default_hooks.checkpoint = None
    config.model.test_cfg.rcnn.score_thr = config.optim_wrapper.optimizer.lr = 0
    config.work_dir, config.val_evaluator.ann_file = "work", "truth.json"
    for part in (config.train_dataloader, config.val_dataloader):
        part.update(batch_size=1, num_workers=0, persistent_workers=False)
        part.dataset.update(data_root="", ann_file="truth.json", data_prefix={"img": "images"})
        part.dataset.metainfo = {"classes": NAMES}
    Runner.from_cfg(config).train()


def detectron2(masks):
    from detectron2 import model_zoo
    from detectron2.data.datasets import register_coco_instances
    from detectron2.engine import DefaultTrainer
    from detectron2.evaluation import COCOEvaluator

    class Trainer(DefaultTrainer):
        @classmethod
        def build_evaluator(cls, _, name):
            return COCOEvaluator(name, output_dir="output")

        def run_step(self):
            pass

    np.bool = bool  # Its masks use this alias, which numpy 1.24 removed.
    register_coco_instances("shapes", {}, "truth.json", "images")
    cfg = model_zoo.get_config("COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_1x.yaml")
    cfg.DATASETS.TRAIN = cfg.DATASETS.TEST = ("shapes",)
    cfg.MODEL.update(DEVICE=DEVICE, MASK_ON=masks, PIXEL_STD=[58.0] * 3)
    cfg.MODEL.ROI_HEADS.SCORE_THRESH_TEST = cfg.DATALOADER.NUM_WORKERS = 0
    cfg.SOLVER.MAX_ITER, cfg.SOLVER.STEPS, cfg.TEST.EVAL_PERIOD = EPOCHS, (), 1
    Trainer(cfg).train()


def main(framework, masks=False):
    """Returns the number of images."""
    simulate(images := IMAGES * (4 if framework == "ultralytics" else 1))
    torch.manual_seed(0)
    globals()[framework](bool(masks))
    return images


if __name__ == "__main__":
    main(*sys.argv[1:])
