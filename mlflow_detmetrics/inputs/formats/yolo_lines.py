"""YOLO's lines: a class id; a box, a polygon, or a box and a pose; for a detection, a score."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from ...arrays import BoolArray, FloatArray, IntArray, prefix_sums
from ...data import Annotations, Truth
from ...data.boxes import LARGEST_FRACTION, from_xywh
from ...shapes import MASKS, POSES
from ...shapes.rotated.angles import upright_corners
from ..files.lines import Lines

KeypointShape = tuple[int, int]  # Points, and numbers for each.
_BOX, _QUADRILATERAL = 4, 8
_SAVE_CONF = "A detection ends in its confidence: predict with save_conf=True."
_TRACKED = "Its last number seems to be a track id, which is no score. "


@dataclass(frozen=True)
class YoloLines:
    """N lines.

    Attributes:
        values: The numbers between each class id and score, end to end.
        widths: `(N,)` how many of them each line has.
        scores: `(N,)`, or empty for the truth.
        are_tracked: Whether a track id has been taken off their ends.
    """

    lines: Lines
    class_ids: IntArray
    values: FloatArray
    widths: IntArray
    scores: FloatArray
    are_tracked: bool = False

    @classmethod
    def of_objects(cls, lines: Lines) -> "YoloLines":
        """A line that a file repeats is one object, as it is when Ultralytics trains on it."""
        numbers, counts = _numbers(lines)
        with np.errstate(over="ignore"):
            packed = numbers.astype(np.float32).tobytes()
        rows = (packed[a:b] for a, b in pairwise((prefix_sums(counts) * 4).tolist()))
        seen: dict[tuple[int, bytes], int] = {}
        for at, key in enumerate(zip(lines.places.file.tolist(), rows, strict=True)):
            seen.setdefault(key, at)
        if len(seen) < len(counts):
            lines = lines.take(np.array(list(seen.values())))
            numbers, counts = _numbers(lines)
        return cls._parse(lines, numbers, counts, has_scores=False)

    @classmethod
    def of_detections(cls, lines: Lines) -> "YoloLines":
        """A tracker writes its id after the confidence, or with none in its place."""
        numbers, counts = _numbers(lines)
        lasts = np.cumsum(counts) - 1
        with np.errstate(invalid="ignore"):
            is_whole = (numbers[lasts] % 1 == 0) & (counts > 1 + _BOX)
        is_id = is_whole & ((numbers[lasts] >= 1) | (counts == 3 + _BOX))
        # A confidence can be 1, and a logit anything. But a box has no room for a seventh number.
        is_beyond = (numbers[lasts] > 1) | (counts == 3 + _BOX)
        if not (is_id & is_beyond).any() or ((numbers[lasts] > 1) & ~is_id).any():
            return cls._parse(lines, numbers, counts, has_scores=True)
        lines.refuse_any(
            is_id & (counts == 2 + _BOX) & is_beyond,
            f"the last number seems to be a track id, which is no score. {_SAVE_CONF} If it is a "
            "percentage, divide it by 100.",
        )
        is_id &= counts > 2 + _BOX
        untracked = np.delete(numbers, lasts[is_id]), counts - is_id
        return replace(cls._parse(lines, *untracked, has_scores=True), are_tracked=True)

    @classmethod
    def _parse(
        cls, lines: Lines, numbers: FloatArray, counts: IntArray, *, has_scores: bool
    ) -> "YoloLines":
        ends = np.cumsum(counts)
        firsts, lasts = ends - counts, ends - 1 if has_scores else ends[:0]
        ids, widths = numbers[firsts], counts - 1 - has_scores
        lines.refuse_any(_any_in_row(~np.isfinite(numbers), counts), "numbers must be finite.")
        lines.refuse_any(
            (ids < 0) | (ids >= 2**31) | (ids % 1 != 0),
            "a line starts with a class id, a whole number from 0.",
        )
        lines.refuse_any(
            widths < _BOX,
            f"a box is a class id and four numbers. {_SAVE_CONF * has_scores}".strip(),
        )
        values = np.delete(numbers, np.concatenate([firsts, lasts]))
        return cls(lines, ids.astype(np.int64), values, widths, numbers[lasts])

    @cached_property
    def common_width(self) -> int:
        """The width that all lines have, or 0."""
        widths = np.unique(self.widths)
        return int(widths[0]) if len(widths) == 1 else 0

    @property
    def _score_hint(self) -> str:
        return _TRACKED * self.are_tracked + _SAVE_CONF

    def evident_keypoint_shape(self) -> KeypointShape | None:
        """Of objects whose every third number is a visibility, as no polygon's would be."""
        points, rest = divmod(self.common_width - _BOX, 3)
        if points < 1 or rest:
            return None
        flags = self.values.reshape(-1, self.common_width)[:, _BOX + 2 :: 3]
        is_no_polygon = self.common_width % 2 or (flags == 2).any()
        return (points, 3) if is_no_polygon and np.isin(flags, (0, 1, 2)).all() else None

    def predicted_keypoint_shape(self, truth: Truth) -> KeypointShape | None:
        """Of detections that have the truth's number of points, or are evidently no polygons."""
        extra = self.common_width - _BOX
        if extra < 1:
            return None
        if POSES.key in truth.shapes and len(truth):
            points = POSES.of(truth).points.shape[1]
            if extra in (2 * points, 3 * points):
                return points, extra // points
            if extra == 3 * points - 1:
                raise self.lines.refuse(0, f"this is a pose without a score. {self._score_hint}")
        if len(self.widths) < 2:
            return None
        if extra % 6 == 3 and MASKS.key not in truth.shapes:
            return extra // 3, 3
        may_be_poses = extra % 2 or (MASKS.key not in truth.shapes and extra > _BOX)
        fitting = (n for n in (3, 2) if may_be_poses and not extra % n and self._fill_boxes(n))
        return next(((extra // numbers, numbers) for numbers in fitting), None)

    def _fill_boxes(self, numbers: int) -> bool:
        """Whether most lines are a box, then points of so many `numbers` that spread over it."""
        table = self.values.reshape(-1, self.common_width)
        points = table[:, _BOX:].reshape(len(table), -1, numbers)[..., :2]
        is_placed = points.any(axis=2)
        with np.errstate(all="ignore"):
            reach = (np.abs(points - table[:, None, :2]) / table[:, None, 2:_BOX]).max(axis=2)
        reach = np.where(is_placed, reach, 0).max(axis=1)
        return bool(((reach > 0.25) & (reach < 0.65)).mean() > 0.75)

    def with_shapes(
        self, annotations: Annotations, sizes: FloatArray, keypoint_shape: KeypointShape | None
    ) -> Annotations:
        """`annotations` with these shapes, scaled by `sizes`: `(N, 2)` widths and heights."""
        if keypoint_shape is not None:
            return self._with_poses(annotations, sizes, keypoint_shape)
        truth_hint = "The truth has no scores or track ids, and poses need a `kpt_shape`."
        hint = self._score_hint if len(self.scores) else truth_hint
        self.lines.refuse_any(
            self.widths % 2 == 1,
            f"this is neither a box nor a polygon. {hint} A rotated box is four corners.",
        )
        self._refuse_pixels(self.values, self.widths)
        points = self.values.reshape(-1, 2) * np.repeat(sizes, self.widths // 2, axis=0)
        starts, is_box = (np.cumsum(self.widths) - self.widths) // 2, self.widths == _BOX
        boxes = self._corner_boxes(np.hstack([points[starts], points[starts + 1]]), is_box)
        if is_box.all():
            return replace(annotations, boxes=boxes)
        low, high = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
        boxes = np.where(is_box[:, None], boxes, np.hstack([low, high - low]))
        annotations = replace(annotations, boxes=boxes, masks=partial(_polygons, points, starts))
        if not (is_box | (self.widths == _QUADRILATERAL)).all():
            return annotations
        corners = upright_corners(from_xywh(boxes.T, "xyxy"))
        corners[~is_box] = points[starts[~is_box, None] + np.arange(4)]
        is_rotated = _are_tilted_rectangles(corners[~is_box])
        return replace(annotations, obb=corners, boxless=~is_box if is_rotated else None)

    def _with_poses(
        self, annotations: Annotations, sizes: FloatArray, shape: KeypointShape
    ) -> Annotations:
        points, numbers = shape
        if not len(self.widths):
            return annotations
        width = _BOX + points * numbers
        self.lines.refuse_any(
            self.widths != width,
            f"`kpt_shape` is {list(shape)}, so a line needs a class id and {width} numbers.",
        )
        table = self.values.reshape(-1, width)
        self._refuse_pixels(table[:, :_BOX].ravel(), np.full(len(table), _BOX))
        poses = table[:, _BOX:].reshape(-1, points, numbers)
        # Without a visibility, a negative coordinate marks a point that is not labelled.
        visibility = poses[..., 2:] if numbers == 3 else (poses >= 0).all(axis=2, keepdims=True)
        is_far = (np.abs(poses[..., :2]) > LARGEST_FRACTION) & (visibility > 0)
        has_far = np.logical_or.reduce(is_far, axis=(1, 2))
        self.lines.refuse_any(has_far, "keypoints are fractions of the photo's size.")
        places = poses[..., :2].clip(-LARGEST_FRACTION, LARGEST_FRACTION) * sizes[:, None]
        boxes = self._corner_boxes(table[:, :_BOX] * np.tile(sizes, 2), np.ones(len(table), bool))
        keypoints = np.concatenate([places, visibility], axis=2)
        return replace(annotations, boxes=boxes, keypoints=keypoints)

    def _corner_boxes(self, centred: FloatArray, is_box: BoolArray) -> FloatArray:
        """Centres and sizes as x, y, width and height. `(N, 4)`."""
        extent = centred[:, 2:]
        self.lines.refuse_any(is_box & (extent < 0).any(axis=1), "the box's size is negative.")
        return np.hstack([centred[:, :2] - extent / 2, extent])

    def _refuse_pixels(self, coordinates: FloatArray, counts: IntArray) -> None:
        self.lines.refuse_any(
            _any_in_row(np.abs(coordinates) > LARGEST_FRACTION, counts),
            "YOLO's coordinates are fractions of the photo's size. For boxes in pixels, pass "
            "format='text' and `box_format`.",
        )


def _are_tilted_rectangles(corners: FloatArray) -> bool:
    """Rotated boxes are written like polygons. Only their shape gives them away."""
    a, b, c, d = corners.transpose(1, 0, 2)
    diagonal, other = np.hypot(*(c - a).T), np.hypot(*(d - b).T)
    is_rectangle = np.hypot(*(a + c - b - d).T) + np.abs(diagonal - other) <= diagonal / 100
    return bool(is_rectangle.all() and (np.abs(b - a).min(axis=1) > diagonal / 100).any())


def _numbers(lines: Lines) -> tuple[FloatArray, IntArray]:
    """The numbers of all lines, end to end, and how many each line has."""
    return lines.places.numbers(lines.words), np.fromiter(map(len, lines.words), np.int64)


def _polygons(points: FloatArray, starts: IntArray) -> list[list[FloatArray] | None]:
    """Each line's polygon. A box has none."""
    return [[part.ravel()] if len(part) > 2 else None for part in np.split(points, starts[1:])]


def _any_in_row(flags: BoolArray, counts: IntArray) -> BoolArray:
    return np.logical_or.reduceat(flags, np.cumsum(counts) - counts)
