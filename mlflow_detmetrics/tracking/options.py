"""The options of `log`, wherever they are given: they are checked here, and passed on as one."""

import operator
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..analysis.operating_point import check_score_threshold
from ..errors import InputError, quote
from ..inputs.files.photos import checked_folder
from ..scoring.result import Result
from .keys import check_prefix


@dataclass(frozen=True, kw_only=True)
class LogOptions:
    prefix: str = "val"
    run_id: str | None = None
    synchronous: bool = True
    score_threshold: float | None = None
    evidence: bool = True
    embed_photos: bool = False
    photos: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        check_prefix(self.prefix)
        check_score_threshold(self.score_threshold)
        if self.embed_photos and self.photos is not None:
            object.__setattr__(self, "photos", checked_folder(self.photos))

    def photos_to_embed(self, result: Result) -> Path | None:
        """The folder whose photos may enter the run. None unless the user has asked for that."""
        if not self.embed_photos:
            return None
        if not (folder := self.photos or result.truth.photos) and not result.snapshots:
            raise InputError(
                "embed_photos is set, but the folder of the images is not known. "
                "Name it with `photos` (--photos)."
            )
        return checked_folder(folder) if folder else None


def checked_step(step: Any) -> int | None:
    with suppress(TypeError):
        if step is None or abs(step := operator.index(step)) < 2**63:
            return step
    raise InputError(f"step is {quote(step)}. Give a whole number, such as the epoch.")
