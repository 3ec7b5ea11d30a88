"""Joins an epoch's batches: each image once, and a diverged model's output repaired."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from ...data import Annotations, Id, ImageInfo
from ...data.catalog import listed_classes
from ...data.ids import distinct_ids, id_column
from ...errors import InputError, counted
from ...shapes.base import repair_note
from .padding import without_padding_rows
from .repeats import first_of_each_id
from .rows import Batch, Rows, Snapshot, concatenate
from .sampling import Sampling, Shares, dealt_order, most_padding, unpadded
from .snapshots import lowest_lots


class Epoch(NamedTuple):
    """All images of an evaluation.

    Attributes:
        objects: None where the targets have none, and the truth comes from elsewhere.
        box_format: The one that the detections were given in.
        model_names: All the model's classes, where its output lists them.
        odd_repeats: How many ids came again, if a sampler cannot explain that many; else 0.
        snapshots: Of a few images, by position.
    """

    images: list[ImageInfo]
    detections: Annotations
    objects: Annotations | None
    box_format: str
    model_names: dict[Id, str]
    odd_repeats: int
    notes: list[str]
    snapshots: dict[int, Snapshot]

    def class_ids(self) -> tuple[set[Id], set[Id]]:
        """Those of the targets, and those of the predictions."""
        labelled = distinct_ids(self.objects.class_ids) if self.objects else ()
        return set(labelled), set(distinct_ids(self.detections.class_ids))


def join_shares(
    shares: Shares, sampling: Sampling, origin: str, *, classes: Collection[Id], needs_ids: bool
) -> Epoch:
    """From the batches of each process. `classes` are the ids that the user has listed."""
    if not any(shares):
        raise InputError("There is nothing to compute: update has been given no images.")
    whole = concatenate([batch for share in shares for batch in share])
    whole, notes = _without_padding_rows(whole, classes)
    is_anonymous = _is_anonymous(whole, needs_ids=needs_ids)
    if is_anonymous:
        kept, doubts = unpadded(whole, shares, sampling)
    else:
        kept, doubts = first_of_each_id(whole, dealt_order(shares, sampling.turns)), []
    if repeats := len(whole.image_ids) - len(kept):
        notes.append(f"Left out {counted(repeats, 'repeat')} of an image that had come before.")
    whole = whole.of_images(kept)

    ids = [at if key is None else key for at, key in enumerate(whole.image_ids)]
    images = [
        ImageInfo(key, name, fields=fields, anonymous=is_anonymous)
        for key, name, fields in zip(ids, whole.file_names, whole.fields, strict=True)
    ]
    detections = whole.detections.as_xywh()._replace(
        names=whole.model_names or whole.detections.names
    )
    notes += doubts + _repair(detections)
    for kind, stacked in whole.objects.shapes.items() if whole.objects else ():
        notes += kind.repair_objects(stacked)
    return Epoch(
        images=images,
        detections=_annotations(detections, images, "the predictions"),
        objects=whole.objects and _annotations(whole.objects, images, origin),
        box_format=whole.detections.box_format,
        model_names=whole.model_names,
        odd_repeats=repeats if repeats > most_padding(shares, sampling) else 0,
        notes=notes,
        snapshots=lowest_lots(whole.snapshots.items()),
    )


def _without_padding_rows(whole: Batch, classes: Collection[Id]) -> tuple[Batch, list[str]]:
    detections, notes = without_padding_rows(whole.detections, classes)
    objects, more = without_padding_rows(whole.objects, classes) if whole.objects else (None, [])
    return whole._replace(detections=detections, objects=objects), notes + more


def _is_anonymous(whole: Batch, *, needs_ids: bool) -> bool:
    images, lacking = len(whole.image_ids), whole.image_ids.count(None)
    if lacking and (needs_ids or lacking < images):
        raise InputError(
            f"{counted(lacking, 'image')} of {images:,} came without an image_id. "
            "Give one with every image; only without truth= can all of them be left out."
        )
    return bool(lacking)


def _annotations(rows: Rows, images: list[ImageInfo], origin: str) -> Annotations:
    columns, ids = rows.columns, [image.id for image in images]
    shapes: dict[str, Any] = {kind.key: stacked for kind, stacked in rows.shapes.items()}
    return Annotations(
        origin=origin,
        images=images,
        classes=listed_classes(
            rows.names and dict.fromkeys(distinct_ids(columns["labels"]), "") | rows.names
        ),
        image_ids=id_column(ids, np.arange(len(images)).repeat(rows.counts)),
        class_ids=columns["labels"],
        box_format=rows.box_format,
        scores=columns.get("scores"),
        areas=columns.get("area"),
        crowd=columns.get("iscrowd"),
        difficult=columns.get("difficult"),
        boxless=columns["boxless"],
        **shapes,
    )


def _repair(detections: Rows) -> list[str]:
    """Make unsound detections harmless, in place, and say how many there were."""
    notes = [note for kind, stacked in detections.shapes.items() for note in kind.repair(stacked)]
    columns = detections.columns
    if (broken := ~np.isfinite(columns["scores"])).any():
        scores = columns["scores"] = columns["scores"].astype(np.float64)
        scores[broken] = np.nextafter(scores[~broken].min(initial=1), -np.inf)
        notes.append(repair_note(broken, "score", "not finite", "the lowest score"))
    if (broken := ~np.isfinite(columns["labels"])).any():
        columns["labels"][broken] = -1
        notes.append(repair_note(broken, "label", "not finite", "the class id -1"))
    return notes
