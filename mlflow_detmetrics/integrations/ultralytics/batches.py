"""Reads the batches of an Ultralytics validator, in the original images' pixels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import Array
from ...arrays.tensors import to_numpy
from ...data.file_names import short_names
from ...engine.options import make_protocol
from ...inputs.files.photos import common_folder
from ...shapes import BOXES, MASKS, POSES, ROTATED, ShapeKind
from ...shapes.mask.polygons import encode_polygon
from ...shapes.resizing import Letterbox
from ...shapes.rotated.angles import corners_of, in_radians
from ..wrapping import Method, wrap

if TYPE_CHECKING:
    from ..recorder import Recorder

SHAPES: dict[str, list[ShapeKind]] = {
    "detect": [BOXES],
    "segment": [BOXES, MASKS],
    "pose": [BOXES, POSES],
    "obb": [ROTATED],
}
# From one image's output, on the canvas.
_PREDICTED: dict[ShapeKind, Callable[[Any], Any]] = {
    BOXES: lambda found: found["bboxes"],
    MASKS: lambda found: found["masks"],
    POSES: lambda found: found["keypoints"][..., :2],
    ROTATED: lambda found: corners_of(in_radians(to_numpy(found["bboxes"]), "cxcywh_rad_cw")),
}
# From one image's label, which is in fractions, and the image's width and height.
_LABELLED: dict[ShapeKind, Callable[[Any, Any], Any]] = {
    BOXES: lambda label, size: _corners(label["bboxes"]) * np.tile(size, 2),
    MASKS: lambda label, size: [encode_polygon(p * size, size[::-1]) for p in label["segments"]],
    POSES: lambda label, size: label["keypoints"] * (*size, 1),
    ROTATED: lambda label, size: [_four_corners(each * size) for each in label["segments"]],
}


class Validation:
    """Hands one validation's batches to a recorder. The truth is that of the label files."""

    def __init__(self, validator: Any, recorder: Recorder, *, is_judged: bool = False) -> None:
        """If a gate judges its masks, they are drawn as finely as the served model draws them."""
        self._validator, self._recorder, gate = validator, recorder, recorder.options.gate
        judged = recorder.options.protocol_of(gate).shape if gate and is_judged else None
        self._is_fine = judged == MASKS and validator.args.task == "segment"
        self._fine_masks: list[Callable[[], Any]] = []
        self._shapes = recorder.options.chosen(SHAPES[validator.args.task])

    @contextmanager
    def observed(self) -> Iterator[None]:
        """Wraps the instance's method, which a subclass cannot bypass by overriding it."""
        validator, recorder = self._validator, self._recorder

        def observe(update_metrics: Method, preds: Any, batch: Any) -> Any:
            for shape in self._shapes:
                with recorder.guard(shape.name):
                    self._add(preds, batch, shape)
            return update_metrics(preds, batch)

        recorder.begin_evaluation()
        with ExitStack() as wrapped:
            wrapped.enter_context(wrap(validator, "update_metrics", observe))
            if self._is_fine:
                wrapped.enter_context(wrap(validator, "postprocess", self._keep_prototypes))
            yield
        with recorder.guard():
            recorder.class_names = {0: "item"} if validator.args.single_cls else validator.names
            recorder.photos = common_folder(map(Path, self._labels))
        if POSES in self._shapes:
            with recorder.guard(POSES.name):
                recorder.keypoint_sigmas = _unless_coco(validator.sigma)

    def _keep_prototypes(self, postprocess: Method, outputs: Any) -> Any:
        """The validator keeps only masks of a quarter of the canvas's size."""
        from ultralytics.utils.ops import process_mask

        def process(coarsely: Method, *parts: Any, **options: Any) -> Any:
            self._fine_masks.append(partial(process_mask, *parts, **options, upsample=True))
            return coarsely(*parts, **options)

        self._fine_masks.clear()
        with wrap(self._validator, "process", process):
            return postprocess(outputs)

    def _add(self, preds: Any, batch: Any, shape: ShapeKind) -> None:
        predictions, targets, arguments = [], [], self._validator.args
        if shape == MASKS and self._fine_masks:  # One image's at a time, since they are large.
            pairs = zip(preds, self._fine_masks, strict=True)
            preds = (found | {"masks": draw()} for found, draw in pairs)
        for found, path, box in zip(preds, batch["im_file"], _letterboxes(batch), strict=True):
            label, name = self._labels[path], self._names[path]
            labels = found["cls"] * 0 if arguments.single_cls else found["cls"]
            predictions.append({"scores": found["conf"], "labels": labels})
            targets.append({"labels": label["cls"].ravel(), "image_id": name, "file_name": name})
            for kind in {SHAPES[arguments.task][0], shape}:
                shapes = kind.to_original(_PREDICTED[kind](found), box)
                predictions[-1][kind.key] = list(shapes) if kind.is_raster else shapes
                targets[-1][kind.key] = _LABELLED[kind](label, box.original)
        self._recorder.update(arguments.split, predictions, targets, iou_types=[shape.name])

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
        yield Letterbox(shape[::-1], np.multiply(shape, gain)[::-1], canvas, margin)


def _corners(boxes: Array) -> Array:
    centres, sizes = np.hsplit(boxes.astype(np.float64), 2)
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def _four_corners(polygon: Array) -> Array:
    """Ultralytics also trains on longer outlines, as the smallest rectangle around each."""
    import cv2

    is_quadrilateral = len(polygon) == 4
    return polygon if is_quadrilateral else cv2.boxPoints(cv2.minAreaRect(polygon.astype("f4")))


def _unless_coco(sigmas: Array) -> list[float] | None:
    """The validator has COCO's sigmas in single precision only."""
    coco = make_protocol(iou_type=POSES.name).keypoint_sigmas
    return None if len(sigmas) == len(coco) and np.allclose(sigmas, coco) else sigmas.tolist()
