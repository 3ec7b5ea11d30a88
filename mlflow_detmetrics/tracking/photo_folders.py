"""Remembers, on this machine alone, where a run's photos are. The gate tries models on them."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from .keys import digest


def remember_photos(run_id: str, prefix: str, fingerprint: str, folder: bytes) -> None:
    with suppress(OSError):  # The gate then says that it has no photos.
        (note := _note(run_id, prefix, fingerprint)).parent.mkdir(parents=True, exist_ok=True)
        note.write_bytes(folder)


def photos_of(run_id: str, prefix: str, fingerprint: str) -> Path | None:
    with suppress(OSError):
        if folder := _note(run_id, prefix, fingerprint).read_bytes():
            return Path(os.fsdecode(folder))
    return None


def _note(*evaluation: str) -> Path:
    cache = platformdirs.user_cache_path("mlflow-detmetrics", appauthor=False)
    return cache / "photo-folders" / digest(repr(evaluation), 32)
