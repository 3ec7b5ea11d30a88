"""Reads text folders: a file for each image, with `class [score] four numbers` on each line."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import FloatArray
from ...data import Annotations, Id, as_id
from ...data.boxes import BOX_FORMATS, are_fractions
from ...errors import InputError, quote
from ...hooks import built_in
from ..files.lines import (
    Lines,
    empty_folder_notes,
    first_words,
    holds_no_detections,
    is_number,
    label_files,
    label_files_in,
)
from ..files.names import class_columns, names_for
from ..files.paths import origin_of, subfolder_or_self
from ..files.photos import with_sizes
from ..files.relative import fits_far_better, row_sizes
from ..joining.class_names import names_by_id
from ..request import ReadRequest
from .yolo import looks_like_yolo

_KITTI_COLUMNS = 15, 16


@built_in
def detmetrics_read(source: Any, request: ReadRequest) -> Annotations | None:
    is_folder = isinstance(source, Path) and source.is_dir()
    if not is_folder or not request.is_for("text", recognised=True):
        return None
    source = subfolder_or_self(source, "labels") if not label_files_in(source) else source
    files, truth = label_files(source, request), request.truth
    if not files and not holds_no_detections(source, request):
        return None

    lines = Lines.read(files)
    names = names_by_id(request.class_names) or names_for(source, truth)
    difficult = np.array([words[-1].lower() == "difficult" for words in lines.words], bool)
    labels, numbers = _split(lines, difficult.tolist(), has_scores=truth is not None)
    if lines.words and len(lines.words[0]) in _KITTI_COLUMNS and not is_number(lines.words[0][0]):
        raise lines.refuse(0, "this is KITTI's format, which is not read. Convert it to COCO.")
    if files and request.box_format is None:
        raise InputError(
            f"{origin_of(source)} holds text files, whose layout cannot be inferred. Pass "
            f"`box_format` (--box-format): {', '.join(BOX_FORMATS)}; or format='yolo'."
        )
    known = {*names.values(), *(truth.classes.labels if truth is not None else ())}
    _refuse_extra_numbers(lines, labels, known)
    ids: dict[str, Id] = _ids_or_names(set(labels), names)
    annotations = Annotations(
        origin=origin_of(source),
        format="text",
        boxes=numbers[:, -4:],
        box_format=request.box_format or "xywh",
        scores=None if truth is None else numbers[:, 0],
        difficult=difficult,
        notes=empty_folder_notes(source, files),
        **lines.image_columns(request),
        **class_columns(list(map(ids.__getitem__, labels)), names),
    )
    if truth is None:
        images = with_sizes(annotations.images or (), request.photos)
        annotations = replace(annotations, images=images)
    else:
        _refuse_trailing_scores(lines, numbers, request)
    return _in_pixels(annotations, request) if _are_fractions(annotations.boxes) else annotations


def is_text_folder(source: Path) -> bool:
    """Whether `source` holds text labels that need a `box_format`, and not just a list or a map."""
    try:
        words = first_words(label_files(source, ReadRequest()))
    except OSError:
        return False
    return sum(map(is_number, words)) >= 4 and not looks_like_yolo(words)


def _split(
    lines: Lines, difficult: list[bool], *, has_scores: bool
) -> tuple[list[str], FloatArray]:
    """Each line's label and numbers. They are counted from the end, as names may hold spaces."""
    count = 5 if has_scores else 4
    rows = [
        words[:-1] if flag else words for words, flag in zip(lines.words, difficult, strict=True)
    ]
    if min(map(len, rows), default=count + 1) <= count:
        raise lines.refuse(
            next(at for at, words in enumerate(rows) if len(words) <= count),
            f"a line needs a class{', a score' * has_scores} and four numbers, set off by spaces.",
        )
    numbers = lines.places.numbers([words[-count:] for words in rows]).reshape(-1, count)
    return [" ".join(words[:-count]) for words in rows], numbers


def _ids_or_names(labels: set[str], names: Mapping[Id, str]) -> dict[str, Id]:
    """A number is an id, unless it stands among names, or fits the listed `names` only as one."""
    ids = {label: _label(label) for label in labels}
    numbers = {label for label, key in ids.items() if isinstance(key, int)}
    if names:
        are_names = numbers <= {*names.values()} and not all(ids[n] in names for n in numbers)
    else:
        are_names = numbers != labels
    return {label: label for label in labels} if are_names else ids


def _label(text: str) -> Id:
    """`7.0` is the id 7, as `numpy.savetxt` writes it. `007` is a name."""
    is_whole = "." in text and is_number(text) and float(text).is_integer()
    return as_id(float(text) if is_whole else text)


def _refuse_extra_numbers(lines: Lines, labels: list[str], known: Collection[str]) -> None:
    """A column too many would pass for the end of a name, like that of `speed limit 30`."""
    distinct = {label: label.split() for label in dict.fromkeys(labels)}
    doubtful = [label for label, words in distinct.items() if words[1:] and is_number(words[-1])]
    for label in doubtful:
        first, *_, last = distinct[label]
        is_likely_a_name = (
            len(doubtful) < len(distinct) and last.isdecimal() and not is_number(first)
        )
        if label not in known and not is_likely_a_name:
            raise lines.refuse(
                labels.index(label),
                "it has a number too many. The truth has no scores, and rotated boxes are read "
                f"as YOLO or DOTA. If {quote(label)} is a class, list it in `class_names`.",
            )


def _refuse_trailing_scores(lines: Lines, numbers: FloatArray, request: ReadRequest) -> None:
    leading, trailing = numbers[:, 1:], numbers[:, :-1]
    if _are_fractions(numbers):
        if request.box_format == "cxcywh" and fits_far_better(trailing, than=leading):
            raise lines.refuse(0, "the scores seem to come last, as YOLO's do. Pass format='yolo'.")
    elif _are_fractions(numbers[:, -1]) and not _are_fractions(leading):
        raise lines.refuse(0, "the scores seem to come last. Write each right after its class.")


def _are_fractions(values: FloatArray) -> bool:
    return are_fractions(values) and bool((values % 1).any())


def _in_pixels(annotations: Annotations, request: ReadRequest) -> Annotations:
    note = f"The boxes of {annotations.origin} were read as fractions of each image's size."
    sizes = row_sizes(annotations, request.truth)
    return replace(annotations, boxes=annotations.boxes * np.tile(sizes, 2), notes=(note,))
