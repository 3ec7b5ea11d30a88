"""The options of `log` that shape what is logged."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..analysis.operating_point import check_score_threshold
from ..data.truth import Truth
from ..errors import InputError
from ..formats.thumbnails import checked_folder, folder_to_embed


@dataclass(frozen=True, kw_only=True)
class LogOptions:
    """As for `log`, checked."""

    score_threshold: float | None = None
    evidence: bool = True
    embed_photos: bool = False
    photos: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        check_score_threshold(self.score_threshold)
        if not isinstance(self.embed_photos, bool):
            raise InputError("embed_photos takes True or False. Name the folder with `photos`.")
        if self.embed_photos and self.photos is not None:
            object.__setattr__(self, "photos", checked_folder(self.photos))

    def photos_to_embed(self, truth: Truth | None) -> Path | None:
        """The folder whose photos may enter the run. None unless the user has asked for that."""
        return folder_to_embed(self.photos, truth) if self.embed_photos else None
