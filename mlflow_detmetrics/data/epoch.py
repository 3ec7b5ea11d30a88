"""Joins an epoch's batches: each image once, and a diverged model's output repaired."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..errors import InputError, counted, quote
from .annotations import Annotations
from .arrays import Array, BoolArray, IntArray, expand_ranges, prefix_sums
from .batch import Batch, Rows
from .boxes import LARGEST_COORDINATE, all_sound, sound
from .catalog import ImageInfo
from .ids import Id, id_column


class Epoch(NamedTuple):
    """All images of an evaluation. `objects` is None where the truth comes from elsewhere."""

    images: list[ImageInfo]
    detections: Annotations
    objects: Annotations | None
    notes: list[str]


def join_batches(batches: Sequence[Batch], origin: str) -> Epoch:
    """Images without ids are numbered in the order in which they came."""
    whole = concatenate(batches)
    ids = _complete_ids(whole)
    first_seen: dict[Id, int] = {}
    firsts = np.array([first_seen.setdefault(key, at) for at, key in enumerate(ids)])
    notes = []
    if repeats := len(ids) - len(first_seen):
        _check_repeats(whole, firsts)
        whole = select_images(whole, np.unique(firsts))
        notes.append(f"Left out {counted(repeats, 'repeat')} of an image_id that had come before.")

    images = [
        ImageInfo(key, name, fields=fields)
        for key, name, fields in zip(first_seen, whole.file_names, whole.fields, strict=True)
    ]

    def annotations(rows: Rows, origin: str) -> Annotations:
        return Annotations(
            origin=origin,
            images=images,
            image_ids=id_column(list(first_seen), np.arange(len(images)).repeat(rows.counts)),
            class_ids=rows.columns["labels"],
            boxes=rows.columns["boxes"],
            scores=rows.columns.get("scores"),
            areas=rows.columns.get("area"),
            crowd=rows.columns.get("iscrowd"),
            difficult=rows.columns.get("difficult"),
            boxless=rows.columns["boxless"],
            masks=rows.columns.get("masks"),
            keypoints=list(rows.columns["keypoints"]) if "keypoints" in rows.columns else None,
        )

    notes += _repair(whole.detections.columns)
    objects = whole.objects and annotations(whole.objects, origin)
    return Epoch(images, annotations(whole.detections, "the predictions"), objects, notes)


def concatenate(batches: Sequence[Batch]) -> Batch:
    """One batch with a copy of everything in `batches`."""

    def joined(parts: list[Rows]) -> Rows:
        keys = parts[0].columns
        columns = {key: np.concatenate([part.columns[key] for part in parts]) for key in keys}
        return Rows(columns, list(chain.from_iterable(part.counts for part in parts)))

    objects = [batch.objects for batch in batches if batch.objects is not None]
    return Batch(
        list(chain.from_iterable(batch.image_ids for batch in batches)),
        list(chain.from_iterable(batch.file_names for batch in batches)),
        list(chain.from_iterable(batch.fields for batch in batches)),
        batches[0].box_format,
        joined([batch.detections for batch in batches]),
        joined(objects) if objects else None,
    )


def select_images(batch: Batch, images: IntArray) -> Batch:
    """The images at these positions, in that order."""

    def selected(rows: Rows) -> Rows:
        counts = np.array(rows.counts)
        chosen = expand_ranges(prefix_sums(counts).take(images), counts.take(images))
        columns = {key: column[chosen] for key, column in rows.columns.items()}
        return Rows(columns, counts.take(images).tolist())

    return Batch(
        [batch.image_ids[at] for at in images],
        [batch.file_names[at] for at in images],
        [batch.fields[at] for at in images],
        batch.box_format,
        selected(batch.detections),
        batch.objects and selected(batch.objects),
    )


def _complete_ids(whole: Batch) -> list[Id]:
    ids = [name or None if key is None else key for key, name in zip(*whole[:2], strict=True)]
    given = [key for key in ids if key is not None]
    if not given and whole.objects is not None:
        return list(range(len(ids)))
    if len(given) < len(ids):
        raise InputError(
            f"{counted(len(ids) - len(given), 'image')} of {len(ids):,} came without an image_id. "
            "Give one with every image; only without truth= can all of them be left out."
        )
    return given


def _check_repeats(whole: Batch, firsts: IntArray) -> None:
    """A sampler repeats an image as it is. Other objects mean that the ids are not unique."""
    if whole.objects is None:
        return
    labels = np.split(whole.objects.columns["labels"], np.cumsum(whole.objects.counts))
    for at in np.flatnonzero(firsts != np.arange(len(firsts))):
        if not np.array_equal(np.sort(labels[at]), np.sort(labels[firsts[at]])):
            raise InputError(
                f"The image_id {quote(whole.image_ids[at])} came twice, with different objects. "
                "Give each image an id of its own, or give no ids."
            )


def _repair(columns: dict[str, Array]) -> list[str]:
    """Make unsound detections harmless, in place, and say how many there were."""
    notes = []
    if not all_sound(columns["boxes"].T):
        broken = ~sound(columns["boxes"].T)
        columns["boxes"][broken] = 0
        note = _repair_note(broken, "box", "not finite or inverted", "zero size")
        notes.append(f"{note} If not, check box_format.")
    if (broken := ~np.isfinite(columns["scores"])).any():
        scores = columns["scores"] = columns["scores"].astype(np.float64)
        scores[broken] = np.nextafter(scores[~broken].min(initial=1), -np.inf)
        notes.append(_repair_note(broken, "score", "not finite", "the lowest score"))
    if (broken := ~np.isfinite(columns["labels"])).any():
        columns["labels"][broken] = -1
        notes.append(_repair_note(broken, "label", "not finite", "the class id -1"))
    broken = np.array(
        [not (abs(pose) <= LARGEST_COORDINATE).all() for pose in columns.get("keypoints", ())]
    )
    for row in np.flatnonzero(broken):
        columns["keypoints"][row] = np.zeros_like(columns["keypoints"][row])
    if broken.any():
        notes.append(_repair_note(broken, "pose", "not finite", "all points at the origin"))
    return notes


def _repair_note(broken: BoolArray, noun: str, fault: str, outcome: str) -> str:
    count = counted(int(broken.sum()), f"predicted {noun}")
    return f"Repaired {count} ({fault}), with {outcome}. Has the model diverged?"
