"""Chooses the overlap that a protocol asks for, and the area by which objects are sized."""

import numpy as np

from ..data.arrays import FloatArray
from ..data.predictions import Predictions
from ..data.truth import Truth
from ..errors import InputError, quote
from ..geometry.boxes import BoxOverlap
from ..geometry.keypoints import KeypointOverlap
from ..geometry.masks import MaskOverlap
from ..geometry.overlap import Overlap
from .protocol import Protocol

BODY_SHARE = 0.53  # Of its box, as CrowdPose and Ultralytics assume where `area` is missing.
_ONE_MORE_PIXEL = np.array([[0], [0], [1], [1]])


def choose_overlap(
    truth: Truth, predictions: Predictions, protocol: Protocol
) -> tuple[Overlap, FloatArray]:
    """The overlap, and the objects' areas `(G,)`."""
    crowd = truth.crowd & (not protocol.pascal_rules and not protocol.federated)
    if protocol.iou_type == "segm":
        found, wanted = predictions.require_masks(), truth.require_masks()
        _check_mask_sizes(truth, predictions)
        return MaskOverlap(found, wanted, crowd), truth.areas_or(wanted.area)
    if protocol.iou_type == "keypoints":
        areas = truth.areas_or(BODY_SHARE * truth.boxes[2] * truth.boxes[3])
        poses = predictions.require_poses(), truth.require_poses()
        sigmas = np.array(protocol.keypoint_sigmas)
        _check_skeletons(truth, predictions, len(sigmas))
        return KeypointOverlap(*poses, predictions.boxes, truth.boxes, areas, sigmas), areas
    if protocol.pascal_rules:  # Both corners are inside the box.
        boxes = predictions.boxes + _ONE_MORE_PIXEL, truth.boxes + _ONE_MORE_PIXEL
        return BoxOverlap(*boxes, crowd), truth.area
    return BoxOverlap(predictions.boxes, truth.boxes, crowd), truth.area


def _check_mask_sizes(truth: Truth, predictions: Predictions) -> None:
    """Where the truth states no image sizes, the masks of an image must still agree."""
    image = np.concatenate([truth.image, predictions.image])
    size = np.hstack([truth.require_masks().size, predictions.require_masks().size])
    first = np.zeros((2, len(truth.images)), np.int64)
    first[:, image[::-1]] = size[:, ::-1]
    if (odd := (size != first[:, image]).any(axis=0)).any():
        at = image[odd.argmax()]
        (height, width), (other_height, other_width) = first[:, at], size[:, odd.argmax()]
        raise InputError(
            f"The image {quote(truth.images.ids[at])} has masks of {width} × {height} and of "
            f"{other_width} × {other_height}. Scale masks back to the original image."
        )


def _check_skeletons(truth: Truth, predictions: Predictions, sigmas: int) -> None:
    for side in filter(len, (truth, predictions)):
        if (points := side.require_poses().points.shape[1]) != sigmas:
            raise InputError(
                f"{side.origin} has poses of {points} keypoints, but there are {sigmas} sigmas "
                "(COCO's 17 by default). Give keypoint_sigmas, one for each keypoint."
            )
