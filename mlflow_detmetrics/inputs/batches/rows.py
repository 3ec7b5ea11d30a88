"""Batches as columns, and the ways to put them together and take them apart."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array, BoolArray, IntArray, expand_ranges, prefix_sums
from ...data import Id
from ...data.boxes import to_xywh
from ...data.catalog import plain
from ...errors import InputError, quote
from ...shapes import SHAPE_KINDS, ShapeKind


class Rows(NamedTuple):
    """The detections or objects of several images.

    Attributes:
        columns: By key. `boxes` is `(N, 4)`, laid out as `box_format` says.
        counts: The rows of each image.
        names: Of the classes that the rows themselves name.
    """

    columns: dict[str, Array]
    counts: list[int]
    box_format: str
    names: dict[Id, str]

    @property
    def shapes(self) -> dict[ShapeKind, Array]:
        kinds = (kind for kind in SHAPE_KINDS.values() if kind.key in self.columns)
        return {kind: self.columns[kind.key] for kind in kinds}

    def of_images(self, images: IntArray) -> "Rows":
        """The rows of the images at these positions, in that order."""
        counts = np.array(self.counts)
        chosen = expand_ranges(prefix_sums(counts).take(images), counts.take(images))
        return self._taken(chosen, counts.take(images))

    def without(self, unwanted: BoolArray) -> "Rows":
        image = np.repeat(np.arange(len(self.counts)), self.counts)
        counts = np.bincount(image[~unwanted], minlength=len(self.counts))
        return self._taken(np.flatnonzero(~unwanted), counts)

    def as_xywh(self) -> "Rows":
        boxes = to_xywh(self.columns["boxes"], self.box_format).T
        return self._replace(columns=self.columns | {"boxes": boxes}, box_format="xywh")

    def _taken(self, rows: IntArray, counts: IntArray) -> "Rows":
        columns = {key: column[rows] for key, column in self.columns.items()}
        return self._replace(columns=columns, counts=counts.tolist())


class Snapshot(NamedTuple):
    """An image of a batch as a JPEG. `size` is the width and height in which its boxes are."""

    lot: bytes
    jpeg: bytes
    size: tuple[int, int]


class Batch(NamedTuple):
    """Some images. An id is None where neither an id nor a file name was given.

    Attributes:
        model_names: All the model's classes, where its output lists them.
        snapshots: Of a few images, by position.
    """

    image_ids: list[Id | None]
    file_names: list[str]
    fields: list[dict[str, Any]]
    detections: Rows
    objects: Rows | None
    model_names: dict[Id, str]
    snapshots: Mapping[int, Snapshot] = {}

    def of_images(self, images: IntArray) -> "Batch":
        """The images at these positions, in that order."""
        if np.array_equal(images, np.arange(len(self.image_ids))):
            return self
        return self._replace(
            image_ids=[self.image_ids[at] for at in images],
            file_names=[self.file_names[at] for at in images],
            fields=[self.fields[at] for at in images],
            detections=self.detections.of_images(images),
            objects=self.objects and self.objects.of_images(images),
            snapshots={
                place: self.snapshots[at] for place, at in enumerate(images) if at in self.snapshots
            },
        )


def concatenate(batches: Sequence[Batch]) -> Batch:
    """One batch with a copy of everything in `batches`. It has objects if all of them have."""
    objects = [batch.objects for batch in batches if batch.objects is not None]
    starts = accumulate((len(batch.image_ids) for batch in batches), initial=0)
    return Batch(
        list(chain.from_iterable(batch.image_ids for batch in batches)),
        list(chain.from_iterable(batch.file_names for batch in batches)),
        list(chain.from_iterable(batch.fields for batch in batches)),
        concatenate_rows([batch.detections for batch in batches]),
        concatenate_rows(objects) if len(objects) == len(batches) else None,
        merged_names(batch.model_names for batch in batches),
        {
            start + at: snapshot
            for batch, start in zip(batches, starts, strict=False)
            for at, snapshot in batch.snapshots.items()
        },
    )


def concatenate_rows(parts: Sequence[Rows]) -> Rows:
    if len({part.box_format for part in parts}) > 1:
        parts = [part.as_xywh() for part in parts]
    join = {kind.key: kind.concatenate for kind in SHAPE_KINDS.values()}
    columns = {key: [part.columns[key] for part in parts] for key in parts[0].columns}
    return Rows(
        {key: join.get(key, np.concatenate)(stacks) for key, stacks in columns.items()},
        list(chain.from_iterable(part.counts for part in parts)),
        parts[0].box_format,
        merged_names(part.names for part in parts),
    )


def merged_names(parts: Iterable[Mapping[Id, str]]) -> dict[Id, str]:
    names: dict[Id, str] = {}
    for key, name in chain.from_iterable(part.items() for part in parts):
        if (first := names.setdefault(key, name)) != name and plain(first) != plain(name):
            raise InputError(
                f"The label {quote(key)} is called both {quote(first)} and {quote(name)}. Give "
                "each class the same label in all images."
            )
    return names
