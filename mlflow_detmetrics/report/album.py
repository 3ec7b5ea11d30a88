"""The photos that may be shown for a result: from their files, or else from its batches."""

from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from ..analysis.images import canvas_sizes
from ..arrays import FloatArray
from ..data import ImageInfo
from ..data.file_names import base_name, without_location
from ..inputs.batches.snapshots import FEW, lot
from ..scoring.result import Result
from .thumbnails import Thumbnail, Thumbnails


class Album:
    """Images are given by their positions in the truth."""

    def __init__(self, result: Result, folder: Path | None) -> None:
        self._result, self._files = result, Thumbnails(folder) if folder else None
        self.is_wanted = bool(folder or result.snapshots)

    def photo(self, image: int) -> Thumbnail | None:
        photo = self._files and self._files.of(self._result.truth.images.entries[image])
        snapshot = self._result.snapshots.get(image)
        return photo or (snapshot and Thumbnail(snapshot.jpeg, snapshot.size))

    def frame(self, image: int, photo: Thumbnail | None) -> FloatArray:
        """The width and height in which its boxes are: the truth's, or else the photo's."""
        stated = self._result.truth.images.entries[image]
        is_stated = stated.width and stated.height
        return np.array(photo.size, float) if photo and not is_stated else self._canvases[image]

    def regulars(self) -> list[int]:
        """A few images with photos. They depend on the data set alone, and not on its order."""
        truth, files = self._result.truth, self._files
        has_objects, keys = (np.diff(truth.image_offsets) > 0).tolist(), truth.images.keys
        order = sorted(range(len(keys)), key=lambda at: lot(keys[at], has_objects=has_objects[at]))
        filed = (at for at in order if files and files.path(truth.images.entries[at]))
        return list(islice(filed, FEW)) or list(self._result.snapshots)

    @cached_property
    def _canvases(self) -> FloatArray:
        return canvas_sizes(self._result)


def image_name(image: ImageInfo) -> str:
    """Without its folders."""
    name, key = (base_name(without_location(each)) for each in (image.name, str(image.id)))
    return name or f"image {key}"
