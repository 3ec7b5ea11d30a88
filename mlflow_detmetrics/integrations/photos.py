"""Where the photos of a training's evaluation come from: a folder, or its batches."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..inputs.batches.per_image import as_dicts
from ..inputs.batches.rows import Batch
from ..inputs.batches.snapshots import Camera
from ..scoring.result import Result
from ..tracking.options import LogOptions
from .alerts import Alerts


def with_photos(
    options: LogOptions,
    prefix: str,
    result: Result,
    offered: str | os.PathLike[str] | None,
    warn: Callable[[str], None],
) -> LogOptions:
    """The user's folder, else the truth's, else the `offered` one."""
    if not options.embed_photos:
        return replace(options, photos=offered or options.photos)
    # Another split's ids can begin again, and would find the validation's photos.
    is_meant = prefix == options.prefix or any(image.name for image in result.truth.images)
    folders = options.photos if is_meant else None, result.truth.photos, offered
    folder = next((each for each in folders if each and Path(each).is_dir()), None)
    if not (folder or result.snapshots):
        warn(
            f"No photos are logged for {prefix}: its batches gave none that fit the boxes. "
            "Give autolog their folder as `photos`, and each target its file_name."
        )
    return replace(options, photos=folder, embed_photos=bool(folder or result.snapshots))


def photographed(batch: Batch, camera: Camera, images: Any, targets: Any, alerts: Alerts) -> Batch:
    """Images that cannot be read cost only the photos."""
    try:
        snapshots = camera.snapshots(batch, images, as_dicts(targets, "targets"))
    except Exception as error:
        alerts.once(f"No photos are taken from the batches: {error}", Camera)
        return batch
    return batch._replace(snapshots=snapshots)
