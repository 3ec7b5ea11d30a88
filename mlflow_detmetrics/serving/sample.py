"""A few of an evaluation's photos, on which a model is compared with that evaluation."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from ..analysis.slices import summarise_slices
from ..data import UNKNOWN, Id
from ..engine.options import options_of
from ..errors import InputError
from ..inputs.files.photos import PhotoFinder
from ..scoring.evaluator import Evaluator
from ..scoring.result import Result
from .agreement import Found, agreement, least_agreement
from .answers import as_batch
from .photos import as_labelled
from .runtime.images import in_rgb, opened, upright

_MOST_OPENED = 100
_BORDER = 0.02, 0.06  # Of the longer side.
_GREY = 114, 114, 114

Row = Mapping[str, Any]


class Agreement(NamedTuple):
    found: float
    needed: float


class Sample:
    """Copies of the photos, in a `scratch` folder. Its length is 0 if `folder` has none of them.

    Attributes:
        photos: The copies, or one blank image if there are none.
        with_borders: Each photo again, with a border at its top and left.
    """

    def __init__(
        self, result: Result, folder: Path | None, scratch: Path, size: int = 16, seed: int = 0
    ) -> None:
        self._result, self._scratch, self._rng = result, scratch, np.random.default_rng(seed)
        self._images, self._borders = list[int](), list[int]()
        self.photos, self.with_borders = list[Path](), list[Path]()
        for at, photo in islice(self._candidates(folder), _MOST_OPENED) if folder else ():
            with suppress(InputError, OSError):  # It is damaged, or a copy of another size.
                self._add(at, as_labelled(photo, result.truth.images.entries[at]))
            if len(self) == size:
                break
        if not self.photos:
            sizes = ((each.width, each.height) for each in result.truth.images)
            usual = next((each for each in sizes if 0 < each[0] * each[1] < 1e7), (640, 480))
            self.photos = [scratch / "blank.bmp"]
            Image.new("RGB", usual, _GREY).save(self.photos[0])

    def __len__(self) -> int:
        return len(self._images)

    def agreement(self, answers: Sequence[Row | str], classes: Mapping[int, Id]) -> Agreement:
        """Of the boxes. `answers` are for both sets. `classes` has the truth's id of each label."""
        truth, evidence = self._result.truth, self._result.predictions
        places = {label: truth.classes.index.get(key) for label, key in classes.items()}
        objects = max(int(np.diff(truth.image_offsets)[self._images].sum()), len(self))
        options: dict[str, Any] = {"objects": objects, "lowest_score": evidence.scores.min()}
        served = [_found(row, places) for row in answers[: len(self)] if not isinstance(row, str)]
        with_itself = 1.0  # A model that takes only one size is not upset by padding.
        if not any(isinstance(row, str) for row in answers):
            again: Any = zip(answers[len(self) :], self._borders, strict=True)
            with_itself = agreement(served, [_found(r, places, b) for r, b in again], **options)
        found = agreement([self._judged(at) for at in self._images], served, **options)
        return Agreement(found, least_agreement(with_itself, len(self)))

    def mean_aps(self, rows: Sequence[Row], classes: Mapping[int, Id]) -> tuple[float, float]:
        """The mAP on these photos of the evidence, and of the model that gave these `rows`."""
        truth, options = self._result.truth, options_of(self._result.protocol)
        evaluator = Evaluator(truth, class_map=classes, distributed=False, **options)
        ids = ({"image_id": truth.images.ids[at]} for at in self._images)
        evaluator.update([row | key for row, key in zip(as_batch(rows, {}), ids, strict=True)])
        judged, served = (
            summarise_slices(result, {0: np.array(self._images)})[0]["mAP"] or 0.0
            for result in (self._result, evaluator.compute())
        )
        return judged, served

    def _candidates(self, folder: Path) -> Iterator[tuple[int, Path]]:
        """At random, those with objects first. The best would only look worse a second time."""
        truth, finder = self._result.truth, PhotoFinder(folder)
        detected = self._rng.permutation(np.unique(self._result.predictions.image))
        is_empty = np.diff(truth.image_offsets)[detected] == 0
        for at in detected[np.argsort(is_empty, kind="stable")].tolist():
            if photo := finder.find(truth.images.entries[at]):
                yield at, photo

    def _add(self, image: int, content: bytes) -> None:
        pixels = in_rgb(upright(opened(content)))
        border = max(round(max(pixels.size) * self._rng.uniform(*_BORDER)), 1)
        photo, with_border = self._scratch / str(image), self._scratch / f"{image}.bmp"
        photo.write_bytes(content)
        ImageOps.expand(pixels, (border, border, 0, 0), _GREY).save(with_border)
        self.photos.append(photo)
        self.with_borders.append(with_border)
        self._images.append(image)
        self._borders.append(border)

    def _judged(self, image: int) -> Found:
        found = self._result.predictions
        rows = slice(*found.image_offsets[image : image + 2])
        return Found(found.boxes[:, rows], found.scores[rows], found.label[rows])


def _found(row: Row, places: Mapping[int, int], border: int = 0) -> Found:
    """Without the classes that the truth lacks, which the evidence does not keep either."""
    labels = np.array([places.get(label, UNKNOWN) for label in row["labels"]], np.int64)
    corners, known = np.reshape(row["boxes"], (-1, 4)).T, labels != UNKNOWN
    boxes = np.vstack([corners[:2] - border, (corners[2:] - corners[:2]).clip(0)])
    return Found(boxes[:, known], np.array(row["scores"], np.float64)[known], labels[known])
