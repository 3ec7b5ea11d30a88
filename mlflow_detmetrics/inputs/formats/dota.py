"""Reads DOTA: a text file for each image of the truth, and for each class of the predictions."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...data import Annotations, ImageInfo, Truth, as_id
from ...data.ids import id_column
from ...errors import InputError, examples
from ...hooks import built_in
from ..files.lines import (
    Lines,
    empty_folder_notes,
    first_words,
    holds_no_detections,
    is_number,
    label_files,
)
from ..files.names import class_columns
from ..files.paths import files_in, origin_of, short_name, subfolder_or_self
from ..files.photos import Photos
from ..files.sidecars import Sidecar, pictured
from ..joining.class_names import names_by_id
from ..request import ReadRequest
from .yolo import looks_like_yolo

_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?) ?:", re.IGNORECASE)
_CLASS_FILE = re.compile(r"Task1_(.+)\.txt", re.IGNORECASE)
_LABELS_FOLDER = re.compile(r"labeltxt.*|annfiles", re.IGNORECASE)
_DIFFICULT = {"0": False, "1": True, "2": True}  # The kit's splitter gives 2 to a cut object.


@built_in
def detmetrics_read(source: Any, request: ReadRequest) -> Annotations | None:
    is_for_us = request.is_for("dota", recognised=request.box_format is None)
    if not isinstance(source, Path) or not is_for_us:
        return None
    found = files_in(source, (".txt",)) if source.is_dir() else [source]
    by_class = {named[1]: file for file in found if (named := _CLASS_FILE.fullmatch(file.name))}
    words = first_words(by_class)
    are_predictions = (
        _is_detection(words) if words else bool(by_class) and request.truth is not None
    )
    if request.truth is None:
        if are_predictions:
            raise InputError(f"{origin_of(source)} is DOTA's predictions. The truth comes first.")
        return _read_truth(source, request) if source.is_dir() else None
    if not (are_predictions or request.format):
        return None
    for file in found:
        if not file.name.lower().startswith("task") and _is_detection(first_words({"": file})):
            raise InputError(f"{short_name(file)} names no class. Call it Task1_<class>.txt.")
    if not (by_class or (source.is_dir() and holds_no_detections(source, request))):
        return None
    return _read_predictions(source, by_class, request.truth)


def _read_truth(source: Path, request: ReadRequest) -> Annotations | None:
    named = [each for each in source.iterdir() if _LABELS_FOLDER.fullmatch(each.name)]
    if len(named := sorted(filter(Path.is_dir, named))) > 1:
        raise InputError(f"{origin_of(source)} has {examples(e.name for e in named)}. Give one.")
    folder = named[0] if named else source
    has_own_files = named or files_in(folder, (".txt",))
    files = label_files(folder, ReadRequest(format="dota")) if has_own_files else {}
    is_named = request.format or _LABELS_FOLDER.fullmatch(folder.resolve().name)
    if not files or not (is_named or _is_truth(first_words(files))):
        return None
    lines = Lines.read(files)
    lines = lines.take(np.flatnonzero([not _HEADER.match(" ".join(w[:3])) for w in lines.words]))
    problem = "a line is x1 y1 x2 y2 x3 y3 x4 y4, a class, and then 1 if it is difficult or 0."
    lines.refuse_any(np.array([not _is_object(words) for words in lines.words]), problem)
    if any(len(words) > 9 for words in lines.words):
        lacks_class = [len(words) == 9 and words[8] in _DIFFICULT for words in lines.words]
        lines.refuse_any(np.array(lacks_class), f"the class seems to be missing: {problem}")
    flags = [words[-1] if len(words) > 9 else "0" for words in lines.words]
    labels = [" ".join(words[8:9] + words[9:-1]) for words in lines.words]
    names = names_by_id(request.class_names)

    beside = subfolder_or_self(above := folder.absolute().parent, "images")
    photo_folder = request.photos or (beside if beside != above else None)
    photos = Photos(photo_folder or folder, are_among_labels=photo_folder is None)
    sidecars = [Sidecar(path, "", (0, 0)) for path in files]
    images, photo_folder, notes = pictured(sidecars, photos, with_background=True)
    ids = [key if (key := as_id(label)) in names else label for label in labels]
    return Annotations(
        origin=origin_of(source),
        image_ids=id_column([image.id for image in images], lines.places.file),
        images=images,
        difficult=np.array([_DIFFICULT[flag] for flag in flags], bool),
        photos=photo_folder,
        notes=notes,
        **_corners(lines, slice(0, 8)),
        **class_columns(ids, names),
    )


def _is_truth(words: list[str]) -> bool:
    """A YOLO polygon has no word in it, and no pixels."""
    has_corners = len(words) > 8 and all(map(is_number, words[:8]))
    has_class = has_corners and (not is_number(words[8]) or _has_pixels_and_flag(words))
    return has_class or bool(_HEADER.match(" ".join(words)))


def _has_pixels_and_flag(words: list[str]) -> bool:
    return len(words) == 10 and words[-1] in _DIFFICULT and not looks_like_yolo(words)


def _is_detection(words: list[str]) -> bool:
    return len(words) >= 10 and all(map(is_number, words[-8:])) and not looks_like_yolo(words)


def _is_object(words: tuple[str, ...]) -> bool:
    return len(words) == 9 or (len(words) > 9 and words[-1] in _DIFFICULT)


def _read_predictions(source: Path, files: Mapping[str, Path], truth: Truth) -> Annotations:
    lines = Lines.read(files)
    problem = "a line is an image's name, a score, and x1 y1 x2 y2 x3 y3 x4 y4."
    lines.refuse_any(np.array([len(words) < 10 for words in lines.words]), problem)
    labels = [_as_in(truth, name) for name in files]
    classes = class_columns(labels, {})
    classes["class_ids"] = id_column(classes["class_ids"], lines.places.file)
    places = dict[str, int]()
    image = [places.setdefault(" ".join(words[:-9]), len(places)) for words in lines.words]
    are_names = any(map(truth.images.files.namesakes, places))
    return Annotations(
        origin=origin_of(source),
        image_ids=id_column(list(map(as_id, places)), np.array(image, np.int64)),
        images=[ImageInfo(as_id(name), name) for name in places] if are_names else None,
        scores=lines.places.numbers([words[-9:-8] for words in lines.words]),
        notes=empty_folder_notes(source, files),
        **_corners(lines, slice(-8, None)),
        **classes,
    )


def _as_in(truth: Truth, name: str) -> str:
    """Ultralytics writes a class's spaces as hyphens."""
    spelt = (each for each in truth.classes.labels if each.replace(" ", "-") == name)
    return name if truth.class_finder.knows(name) else next(spelt, name)


def _corners(lines: Lines, columns: slice) -> dict[str, Any]:
    corners = lines.places.numbers([words[columns] for words in lines.words]).reshape(-1, 4, 2)
    return {
        "format": "dota",
        "obb": corners,
        "boxes": np.zeros((len(corners), 4)),
        "boxless": np.ones(len(corners), bool),
        "locate": lines.places,
    }
