"""What a reader is asked for."""

from dataclasses import dataclass
from pathlib import Path

from ..data import Truth
from ..data.boxes import BOX_FORMATS
from .joining.class_names import ClassNames


@dataclass(frozen=True, kw_only=True)
class ReadRequest:
    """The options of `read_truth` or `read_predictions`.

    Attributes:
        truth: What the predictions will be scored against. None when the truth is being read.
        format: The format that the user named, if any.
        split: The split that the user chose. A reader that honours it says so in `Annotations`.
        crowds: Whether the user has said to take `iscrowd` at its word. None if nothing was said.
    """

    truth: Truth | None = None
    format: str | None = None
    box_format: str | None = None
    class_names: ClassNames | None = None
    photos: Path | None = None
    split: str | None = None
    crowds: bool | None = None

    @property
    def role(self) -> str:
        """`truth` or `predictions`."""
        return "truth" if self.truth is None else "predictions"

    @property
    def upright_format(self) -> str:
        """`box_format` if it is one of four numbers, and else COCO's."""
        return self.box_format if self.box_format in BOX_FORMATS else "xywh"

    def is_for(self, format: str, *, recognised: bool) -> bool:
        """Whether the reader of `format` should answer: it was named, or none was and it fits."""
        return recognised if self.format is None else self.format == format
