"""What a reader hands over: rows as the source gave them, not yet checked or joined."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..arrays import Array
from ..errors import InputError, quote
from .catalog import ClassInfo, ImageInfo
from .ids import IdColumn, as_id

ShapeColumn = Sequence[Any] | Array | Callable[[], Iterable[Any]]


@dataclass(frozen=True, kw_only=True)
class Annotations:
    """N objects or detections, as columns.

    Attributes:
        origin: Names the source in messages and tags, such as a file's name.
        image_ids, class_ids: `(N,)` numbers or text.
        boxes: `(N, 4)` in pixels, laid out as `box_format` says: `xywh`, `xyxy` or `cxcywh`.
        scores: `(N,)`, for detections.
        areas: `(N,)`, for objects. The box's area stands in for None and NaN.
        crowd, difficult, ignore: `(N,)` flags, for objects.
        masks: For each row, a list of polygons or COCO's dict of run lengths.
        keypoints: For each row, x, y and visibility of each point; or an array `(N, K, 3)`.
        obb: `(N, 5)` centre x, centre y, width, height and radians clockwise; or `(N, 4, 2)`
            corners. These three may be a function that returns the column, to put off its decoding.
        obb_is_implied: `obb` is only another reading of `masks`.
        keypoint_counts: `(N,)` COCO's `num_keypoints`, NaN where it is not stated.
        boxless: `(N,)` flags of rows whose box is to be taken from their other shape.
        images, classes: What the ids stand for. Predictions that bring their own are joined to
            the truth by name.
        has_class_ids: False if the source only names its classes, and the names stand in for ids.
        split: The split that was read, where the request chose one.
        locate: Names a row in messages, such as `lambda row: f"boxes.csv, line {row + 2}"`.
        format: The format's name. Ultralytics' results are joined to a `yolo` truth its own way.
        photos: The folder in which the reader found the images.
        notes: Sentences for the result, about whatever the reader had to assume.
    """

    origin: str
    image_ids: IdColumn
    class_ids: IdColumn
    boxes: Array
    box_format: str = "xywh"
    scores: Array | None = None
    areas: Array | None = None
    crowd: Array | None = None
    difficult: Array | None = None
    ignore: Array | None = None
    masks: ShapeColumn | None = None
    keypoints: ShapeColumn | None = None
    obb: ShapeColumn | None = None
    obb_is_implied: bool = False
    keypoint_counts: Array | None = None
    boxless: Array | None = None
    images: Sequence[ImageInfo] | None = None
    classes: Sequence[ClassInfo] | None = None
    has_class_ids: bool = True
    split: str | None = None
    locate: Callable[[int], str] | None = None
    format: str = ""
    photos: Path | None = None
    notes: tuple[str, ...] = ()

    def loaded(self, column: str) -> Iterable[Any]:
        values = getattr(self, column)
        return values() if callable(values) else values

    def refuse(self, row: int, problem: str) -> InputError:
        """The error for a `problem` with one row."""
        place = self.locate(row) if self.locate else f"{self.origin}, entry {row}"
        return InputError(f"{place} (image {quote(as_id(self.image_ids[row]))}): {problem}")
