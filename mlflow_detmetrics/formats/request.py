"""What a reader is asked for."""

from dataclasses import dataclass
from pathlib import Path

from ..data.truth import ClassNames, Truth


@dataclass(frozen=True, kw_only=True)
class ReadRequest:
    """The options of `read_truth` or `read_predictions`.

    Attributes:
        truth: What the predictions will be scored against. None when the truth is being read.
        format: The format that the user named, if any.
    """

    truth: Truth | None = None
    format: str | None = None
    box_format: str | None = None
    class_names: ClassNames | None = None
    photos: Path | None = None

    @property
    def role(self) -> str:
        """`truth` or `predictions`."""
        return "truth" if self.truth is None else "predictions"

    def is_for(self, format: str, *, recognised: bool) -> bool:
        """Whether the reader of `format` should answer: it was named, or none was and it fits."""
        return recognised if self.format is None else self.format == format
