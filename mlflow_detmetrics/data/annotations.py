"""What a reader hands over: rows as the source gave them, not yet checked or joined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..errors import InputError, quote
from .arrays import Array
from .catalog import ClassInfo, ImageInfo
from .ids import IdColumn, as_id


@dataclass(frozen=True, kw_only=True)
class Annotations:
    """N objects or detections, as columns.

    Attributes:
        origin: Names the source in messages and tags, such as a file's name.
        image_ids, class_ids: `(N,)` numbers or text.
        boxes: `(N, 4)` in pixels, laid out as `box_format` says: `xywh`, `xyxy` or `cxcywh`.
        scores: `(N,)`, for detections.
        areas: `(N,)`, for objects. The box's area stands in for None and NaN.
        crowd: `(N,)` flags, for objects.
        images, classes: What the ids stand for. Predictions that bring their own are joined to
            the truth by name.
        locate: Names a row in messages, such as `lambda row: f"boxes.csv, line {row + 2}"`.
    """

    origin: str
    image_ids: IdColumn
    class_ids: IdColumn
    boxes: Array
    box_format: str = "xywh"
    scores: Array | None = None
    areas: Array | None = None
    crowd: Array | None = None
    images: Sequence[ImageInfo] | None = None
    classes: Sequence[ClassInfo] | None = None
    locate: Callable[[int], str] | None = None

    def refuse(self, row: int, problem: str) -> InputError:
        """The error for a `problem` with one row."""
        place = self.locate(row) if self.locate else f"{self.origin}, entry {row}"
        return InputError(f"{place} (image {quote(as_id(self.image_ids[row]))}): {problem}")
