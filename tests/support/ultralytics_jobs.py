"""A user's script: real Ultralytics jobs, each in an MLflow experiment of its name.

It runs in a process of its own, because Ultralytics' MLflow callback is off under pytest. What
each validation predicted is kept in `seen/`, scaled to the original image by Ultralytics itself
(masks by PyTorch, since Ultralytics scales only those of full resolution).
"""

import json
import logging
import os
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from unittest import mock

import mlflow
import numpy as np
import torch
import yaml
from pycocotools import mask as mask_api
from ultralytics import RTDETR, YOLO, settings
from ultralytics.engine.validator import BaseValidator
from ultralytics.models.yolo.detect import DetectionTrainer, DetectionValidator
from ultralytics.utils.callbacks import mlflow as mlflow_callback

import mlflow_detmetrics as dm

WEIGHTS = "training/weights/best.pt"
DATA = {"data": str(Path("shapes/folders.yaml").absolute()), "imgsz": 128}
QUIET = {**DATA, "plots": False}
OUTLINES = {**QUIET, "data": str(Path("outlines/folders.yaml").absolute()), "max_det": 20}
POINTS = {**QUIET, "data": str(Path("points/folders.yaml").absolute())}


def shapes_of(validator, found, image):
    """Each detection's mask or pose, as a field of COCO's results."""
    if "keypoints" in found:
        poses = validator.scale_preds(found, image)["keypoints"].tolist()
        return [{"keypoints": [n for x, y in pose for n in (x, y, 1)]} for pose in poses]
    if "masks" in found and len(found["masks"]):
        rows = mask_api.encode(np.asfortranarray(full_size(found["masks"], image)))
        return [{"segmentation": {**row, "counts": row["counts"].decode()}} for row in rows]
    return [{}] * len(found["cls"])


def full_size(masks, image):
    (gain_y, gain_x), (left, top) = image["ratio_pad"]
    y, x = (torch.arange(side).double() + 0.5 for side in image["ori_shape"])
    y, x = (y * gain_y + top) / image["imgsz"][0], (x * gain_x + left) / image["imgsz"][1]
    grid = torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=-1) * 2 - 1
    sampled = torch.nn.functional.grid_sample(
        masks[None].double(), grid[None], padding_mode="border", align_corners=False
    )
    return (sampled[0] > 0.5).byte().permute(1, 2, 0).numpy()


def keep_predictions():
    """Append a line per image to a file per validation, on any rank."""
    start, match = DetectionValidator.init_metrics, DetectionValidator._process_batch

    def init_metrics(validator, model):
        validator.number = getattr(validator, "number", -1) + 1
        start(validator, model)

    def process_batch(validator, found, image):
        boxes = DetectionValidator.scale_preds(validator, found, image)["bboxes"]
        line = [image["im_file"], boxes.tolist(), found["conf"].tolist(), found["cls"].tolist()]
        line.append(shapes_of(validator, found, image))
        name = f"{os.environ['MLFLOW_EXPERIMENT_NAME']}-{validator.number}-{os.getpid()}.jsonl"
        with Path("seen", name).open("a") as file:
            print(json.dumps(line), file=file)
        return match(validator, found, image)

    DetectionValidator.init_metrics, DetectionValidator._process_batch = init_metrics, process_batch


@contextmanager
def job(name):
    os.environ.pop("MLFLOW_EXPERIMENT_ID", None)
    os.environ["MLFLOW_EXPERIMENT_NAME"] = name
    mlflow.set_experiment(name)
    handler = logging.FileHandler(f"seen/{name}.log")
    handler.setLevel(logging.WARNING)
    logging.getLogger("mlflow_detmetrics").addHandler(handler)
    yield
    logging.getLogger("mlflow_detmetrics").removeHandler(handler)


def with_head(task, *head, kind=YOLO):
    """The example's network with another head, and such of its weights as fit."""
    network = yaml.safe_load(Path("small.yaml").read_text()) | {"kpt_shape": [1, 2]}
    network["head"][-1] = list(head)
    Path(f"{task}.yaml").write_text(yaml.safe_dump(network))
    model = kind(f"{task}.yaml").load(WEIGHTS)
    model.model.names = YOLO(WEIGHTS).names
    return model


def segmenter():
    """Its masks fill its boxes, which spares training it."""
    model = with_head("segment", [2, 4], 1, "Segment", ["nc", 8, 16])
    head = model.model.model[-1]
    head.proto.cv3.bn.bias.data.fill_(5)
    for coefficients in head.cv4:
        coefficients[-1].bias.data.fill_(5)
    return model


def raise_in_second_epoch(trainer):
    if trainer.epoch == 1:
        raise ZeroDivisionError


def spoil_third_epoch(trainer):
    if trainer.epoch == 2:
        next(trainer.ema.ema.parameters()).data.zero_()


class TwoCpuTrainer(DetectionTrainer):
    """Ultralytics' multi-GPU launch, with what needs CUDA replaced."""

    # The constructor derives these from the device, and acts on them at once.
    world_size = property(lambda self: 2, lambda self, value: None)
    ddp = property(lambda self: "LOCAL_RANK" not in os.environ, lambda self, value: None)

    def _setup_ddp(self):
        torch.distributed.init_process_group("gloo")
        keep_predictions()

    def _setup_train(self):
        parallel = torch.nn.parallel.DistributedDataParallel
        initialise = parallel.__init__

        def on_cpu(self, model, device_ids, **options):
            initialise(self, model, **options)

        with mock.patch.object(parallel, "__init__", on_cpu):
            super()._setup_train()

    def final_eval(self):
        """It asks for the rank's CUDA device."""


def trainings():
    model = YOLO(WEIGHTS)
    dm.autolog()
    dm.autolog()
    with job("its-callback"):
        model.train(**DATA, epochs=2)
    with job("two-processes-its-callback"):
        dm.autolog(truth="truth.json")
        YOLO(WEIGHTS).train(**QUIET, epochs=1, batch=4, trainer=TwoCpuTrainer)
    dm.autolog()
    settings.update(mlflow=False)
    with job("no-callback"):
        YOLO(WEIGHTS).train(**QUIET, epochs=2)
    with job("gated"):
        dm.autolog(register=dm.Gate("shapes", at_least={"AP/red": 0.001}))
        model = YOLO(WEIGHTS)
        model.add_callback("on_train_epoch_end", spoil_third_epoch)
        model.train(**QUIET, epochs=3, save_dir="gated")
    with job("misspelt"), suppress(dm.InputError):
        dm.autolog(register=dm.Gate("shapes", at_least={"AP/redd": 0.001}))
        YOLO(WEIGHTS).train(**QUIET, epochs=2)
    dm.autolog(register=dm.Gate("crashed"))
    with job("raises"), suppress(ZeroDivisionError):
        model = YOLO(WEIGHTS)
        model.add_callback("on_train_epoch_start", raise_in_second_epoch)
        model.train(**QUIET, epochs=2)
    dm.autolog()
    with job("test-each-epoch"):
        model = YOLO(WEIGHTS)
        model.add_callback("on_model_save", lambda it: YOLO(it.last).val(**QUIET, split="test"))
        model.train(**QUIET, epochs=2)
    with job("wrong-truth"):
        dm.autolog(truth="other-truth.json")
        YOLO(WEIGHTS).train(**QUIET, epochs=2, save_dir="wrong-truth")
    with job("two-processes"), mlflow.start_run():
        dm.autolog(prefix="held_out")
        YOLO(WEIGHTS).train(**QUIET, epochs=2, batch=4, trainer=TwoCpuTrainer)


def validations():
    dm.autolog()
    validate = partial(YOLO(WEIGHTS).val, **QUIET)
    with job("rect"):
        validate(batch=4)
    with job("square"):
        validate(rect=False, split="test", save_json=True, save_dir="square")
    with job("single-class"):
        validate(single_cls=True)
    with job("rt-detr"):
        decoder = [[2, 4], 1, "RTDETRDecoder", ["nc", 32, 100, 4, 4, 1, 32]]
        quickly = {"optimizer": "AdamW", "lr0": 0.003, "warmup_epochs": 0, "nbs": 4, "batch": 4}
        model = with_head("rtdetr", *decoder, kind=RTDETR)
        model.train(**QUIET, **quickly, epochs=12, val=False, mosaic=0)
    poser = with_head("pose", [2, 4], 1, "Pose", ["nc", "kpt_shape"])
    with job("segment"):
        segmenter().val(**OUTLINES)
    with job("full-resolution"):
        segmenter().val(**OUTLINES, save_txt=True, rect=False)
    with job("pose"):
        poser.val(**POINTS)
    with job("rotated"):
        with_head("obb", [2, 4], 1, "OBB", ["nc", 1]).train(**OUTLINES, epochs=2)
    with job("classify"):
        classifier = with_head("classify", -1, 1, "Classify", ["nc"])
        classifier.val(data=str(Path("classes").absolute()), imgsz=32, plots=False)
    with job("diverged"):
        model = YOLO(WEIGHTS)
        model.model.model[-1].cv2[0][-1].bias.data.fill_(torch.nan)
        model.val(**QUIET)
    with job("official-truth"):
        dm.autolog(truth="truth.json")
        validate()
    with job("truth-without-masks"):
        segmenter().val(**OUTLINES)
    with job("official-shapes"):
        dm.autolog(truth="shapes-truth.json", keypoint_sigmas=[0.4])
        segmenter().val(**OUTLINES)
    with job("official-poses"):
        poser.val(**POINTS)
    with job("voc-and-poses"):
        dm.autolog(protocol="voc")
        poser.val(**POINTS)
    with job("masks-alone"):
        dm.autolog(iou_type="segm")
        segmenter().val(**OUTLINES)
    with job("no-masks"):
        validate()
    with job("gated-masks"):
        dm.autolog(register=dm.Gate("masks", prefix="val/segm", at_least={"mAP": 0.001}))
        segmenter().train(**OUTLINES, epochs=1, save_dir="gated-masks")
    with job("whole-masks"):
        dm.autolog(disable=True)
        YOLO("gated-masks/weights/best.pt").val(**OUTLINES, save_txt=True)
    with job("disabled"):
        dm.autolog(disable=True)
        validate()


if __name__ == "__main__":
    Path("seen").mkdir()
    untouched = BaseValidator.__call__, DetectionTrainer.train, DetectionTrainer.run_callbacks
    mlflow_callback.TESTS_RUNNING = False  # numpy imports pytest, which Ultralytics takes for that.
    keep_predictions()
    trainings()
    validations()
    now = BaseValidator.__call__, DetectionTrainer.train, DetectionTrainer.run_callbacks
    assert now == untouched
