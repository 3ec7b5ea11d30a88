"""Poses as a kind of shape."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...arrays import Array, BoolArray, FloatArray, IntArray
from ...arrays.tensors import to_numpy
from ...arrays.threads import CHUNK_ROWS, thread_map
from ...data import Annotations, Images, Instances, Predictions, Truth
from ...data.boxes import LARGEST_COORDINATE
from ...errors import InputError, counted, examples
from ..base import OverlapRules, ShapeKind, repair_note
from ..lengths import FAR, flagged
from ..outlines import Outlines, box_table
from ..resizing import Resize
from .column import MOST_POINTS, Poses, are_sound, build_poses
from .overlap import PoseOverlap

_BODY_SHARE = 0.53  # Of its box, as CrowdPose and Ultralytics assume where `area` is missing.
# COCO's 17 keypoints, as the chains that a pen follows: head, arms, trunk and the two legs.
_BODY = [3, 1, 0, 2, 4], [9, 7, 5, 6, 8, 10], [5, 11, 12, 6], [11, 13, 15], [12, 14, 16]


class PoseKind(ShapeKind):
    """A stack is `(N, K, 3)`, and a column is `Poses`."""

    name, key, plural = "keypoints", "keypoints", "poses"
    overlap_name = "OKS"
    scales_with_area = True

    def stack(self, images: Sequence[Any], name: str) -> tuple[Array, list[int]]:
        poses = [_checked(to_numpy(image), name) for image in images]
        return self.concatenate(poses), list(map(len, poses))

    def concatenate(self, stacks: Sequence[Array]) -> Array:
        """An image without poses does not show how many points one has."""
        filled = [each for each in stacks if len(each)] or stacks[:1]
        if len(points := {each.shape[1] for each in filled}) > 1:
            raise InputError(f"The poses differ in their number of points: {examples(points)}.")
        return np.concatenate(filled)

    def to_original(self, shapes: Any, resize: Resize) -> FloatArray:
        points = np.array(to_numpy(shapes), np.float64)
        if points.size:
            points = points if points.ndim == 3 else points.reshape(len(points), -1, 3)
            points[..., :2] = resize.points(points[..., :2])
        return points

    def paired_lengths(self, first: Array, second: Array) -> tuple[list[Array], list[Array]]:
        ours, theirs = ([side.sum(axis=(1, 2), dtype=np.float64)] for side in (first, second))
        return ours, theirs

    def repair(self, stacked: Array) -> list[str]:
        if are_sound(stacked):
            return []
        stacked[broken := ~(np.abs(stacked) <= LARGEST_COORDINATE).all(axis=(1, 2))] = 0
        return [repair_note(broken, "pose", "not finite", "all points at the origin")]

    def build(self, annotations: Annotations, images: Images, image: IntArray) -> Poses:
        return build_poses(annotations)

    def of(self, instances: Instances) -> Poses:
        if not len(instances):
            return Poses(np.empty((0, 1, 3)), np.empty(0, bool))
        return super().of(instances)

    def boxes_around(self, column: Poses, *, are_objects: bool) -> FloatArray:
        points = column.points
        if are_objects:  # Each point that has no label is moved onto one that has.
            labelled = points[..., 2:] > 0
            stand_in = np.take_along_axis(points, labelled.argmax(axis=1)[:, None], axis=1)
            points = np.where(labelled, points, stand_in)
        boxes = np.empty((4, len(points)))

        def fill(rows: slice) -> None:
            places = points[rows, :, :2].transpose(1, 2, 0).copy()  # numpy is slow on a short axis.
            boxes[:2, rows] = low = places.min(axis=0)
            boxes[2:, rows] = places.max(axis=0) - low

        step = CHUNK_ROWS // points.shape[1] + 1
        thread_map(fill, (slice(at, at + step) for at in range(0, len(points), step)), points.size)
        return boxes

    def pack(self, instances: Instances) -> dict[str, Array]:
        poses = self.of(instances)
        return {"keypoints": poses.points, "posed": ~poses.blank}

    def unpack(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        return {"keypoints": arrays["keypoints"], "keypoint_counts": arrays["posed"]}

    def as_coco(self, instances: Instances) -> dict[str, list[Any]]:
        poses, share = self.of(instances), _BODY_SHARE if isinstance(instances, Truth) else 1
        return {
            "keypoints": [points.ravel().tolist() for points in poses.points],
            "num_keypoints": (~poses.blank).tolist(),
            "area": (share * instances.box_areas).tolist(),
        }

    def overlap(self, truth: Truth, predictions: Predictions, rules: OverlapRules) -> PoseOverlap:
        poses, sigmas = (self.of(predictions), self.of(truth)), np.array(rules.sigmas)
        for side in filter(len, (truth, predictions)):
            if (points := self.of(side).points.shape[1]) != len(sigmas):
                raise InputError(
                    f"{side.origin} has poses of {points} keypoints, but there are {len(sigmas)} "
                    "sigmas (COCO's 17 by default). Give keypoint_sigmas, one for each keypoint."
                )
        return PoseOverlap(*poses, predictions.boxes, truth.boxes, self.object_areas(truth), sigmas)

    def object_areas(self, truth: Truth) -> FloatArray:
        return truth.areas_or(_BODY_SHARE * truth.boxes[2] * truth.boxes[3])

    def lengths(self, truth: Truth) -> dict[str, list[FloatArray]]:
        poses, lengths = self.of(truth), super().lengths(truth)
        x, y, visibility = poses.points.T
        places = [row for xy in (x, y) for row in np.where(visibility > 0, xy, FAR)]
        lengths["areas"] += flagged(truth, np.isnan(truth.stated_area))  # OKS has another scale.
        return lengths | {"keypoints": places + flagged(truth, poses.blank)}

    def unlabelled(self, truth: Truth) -> BoolArray:
        return self.of(truth).blank

    def notes(self, truth: Truth, wanted: BoolArray) -> list[str]:
        if not (count := int(np.isnan(truth.stated_area).sum())):
            return []
        return [
            f"For {counted(count, 'object')} without `area`, OKS takes {_BODY_SHARE} of the box."
        ]

    def outlines(self, instances: Instances, rows: IntArray, detail: int) -> Outlines:
        """A dot on each keypoint. Limbs are known only for COCO's body; others get their box."""
        poses = self.of(instances).points[rows]
        chains = [*_BODY * (poses.shape[1] == 17), *([at] for at in range(poses.shape[1]))]
        points = poses[:, np.concatenate(chains)]
        begins = np.concatenate([np.arange(len(each)) == 0 for each in chains])
        is_shown = (points[..., 2] > 0) | isinstance(instances, Predictions)
        dots = points[..., :2], begins, is_shown
        if poses.shape[1] == 17:
            return Outlines.of_table(*dots)
        parts = zip(dots, box_table(instances.boxes[:, rows]), (1, 0, 1), strict=True)
        return Outlines.of_table(*(np.concatenate(pair, axis) for *pair, axis in parts))


def _checked(points: Array, name: str) -> Array:
    """`(N, K, 2)`, `(N, K, 3)` or `(N, 3K)` -> `(N, K, 3)` floats."""
    if not points.size:
        return np.empty((0, 1, 3))
    if points.ndim == 2 and not points.shape[1] % 3:
        points = points.reshape(len(points), -1, 3)
    if points.ndim != 3 or points.shape[2] not in (2, 3) or points.shape[1] > MOST_POINTS:
        raise InputError(
            f"{name} has the shape {points.shape}, not (N, K, 3) with K up to {MOST_POINTS:,}."
        )
    points = points.astype(np.float64, copy=False)
    return points if points.shape[2] == 3 else np.dstack([points, np.ones(points.shape[:2])])
