"""Reads the batches of an Ultralytics validator, in the original images' pixels."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...data.file_names import short_names
from ...data.letterbox import Letterbox
from ...data.polygons import encode_polygon
from ...engine.settings import make_protocol
from ..recorder import Recorder
from ..wrapping import Method, wrap

IOU_TYPES = {"detect": ["bbox"], "segment": ["bbox", "segm"], "pose": ["bbox", "keypoints"]}


class Validation:
    """Hands one validation's batches to a recorder. The truth is that of the label files."""

    def __init__(self, validator: Any, recorder: Recorder) -> None:
        self._validator, self._recorder = validator, recorder
        self._iou_types = recorder.settings.chosen(IOU_TYPES[validator.args.task])

    @contextmanager
    def observed(self) -> Iterator[None]:
        """Wraps the instance's method, which a subclass cannot bypass by overriding it."""
        validator, recorder = self._validator, self._recorder

        def observe(update_metrics: Method, preds: Any, batch: Any) -> Any:
            for iou_type in self._iou_types:
                with recorder.guard(iou_type):
                    self._add(preds, batch, iou_type)
            return update_metrics(preds, batch)

        recorder.begin_evaluation()
        with wrap(validator, "update_metrics", observe):
            yield
        with recorder.guard():
            recorder.class_names = {0: "item"} if validator.args.single_cls else validator.names
        if "keypoints" in self._iou_types:
            with recorder.guard("keypoints"):
                recorder.keypoint_sigmas = _unless_coco(validator.sigma)

    def _add(self, preds: Any, batch: Any, iou_type: str) -> None:
        predictions, targets = [], []
        for found, path, letterbox in zip(
            preds, batch["im_file"], _letterboxes(batch), strict=True
        ):
            predictions.append(self._prediction(found, letterbox, iou_type))
            targets.append(self._target(path, letterbox.image, iou_type))
        self._recorder.update(self._validator.args.split, predictions, targets, iou_type=iou_type)

    def _prediction(self, found: Any, letterbox: Letterbox, iou_type: str) -> dict[str, Any]:
        boxes = letterbox.points(found["bboxes"].reshape(-1, 2, 2)).reshape(-1, 4)
        labels = found["cls"] * 0 if self._validator.args.single_cls else found["cls"]
        prediction = {"boxes": boxes, "scores": found["conf"], "labels": labels}
        if iou_type == "segm":
            prediction["masks"] = letterbox.masks(found["masks"])
        if iou_type == "keypoints":
            prediction["keypoints"] = letterbox.points(found["keypoints"][..., :2])
        return prediction

    def _target(self, path: str, size: tuple[int, int], iou_type: str) -> dict[str, Any]:
        label, name = self._labels[path], self._names[path]
        boxes = _corners(label["bboxes"]) * np.tile(size, 2)
        target = {"boxes": boxes, "labels": label["cls"].ravel()}
        if iou_type == "segm":
            target["masks"] = [
                encode_polygon(each * size, size[::-1]) for each in label["segments"]
            ]
        if iou_type == "keypoints":
            target["keypoints"] = label["keypoints"] * (*size, 1)
        return {**target, "image_id": name, "file_name": name}

    @cached_property
    def _labels(self) -> dict[str, Any]:
        return {label["im_file"]: label for label in self._validator.dataloader.dataset.labels}

    @cached_property
    def _names(self) -> dict[str, str]:
        return short_names(self._labels)


def _letterboxes(batch: Any) -> Iterator[Letterbox]:
    """Ultralytics gives sizes and gains along y first, and the margin along x first."""
    canvas = batch["img"].shape[-1], batch["img"].shape[-2]
    for (gain, margin), shape in zip(batch["ratio_pad"], batch["ori_shape"], strict=True):
        yield Letterbox(shape[::-1], canvas, gain[::-1], margin)


def _corners(boxes: Array) -> Array:
    centres, sizes = np.hsplit(boxes.astype(np.float64), 2)
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def _unless_coco(sigmas: Array) -> list[float] | None:
    """The validator has COCO's sigmas in single precision only."""
    coco = make_protocol(iou_type="keypoints").keypoint_sigmas
    return None if len(sigmas) == len(coco) and np.allclose(sigmas, coco) else sigmas.tolist()
