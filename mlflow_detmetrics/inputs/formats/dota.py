"""Reads DOTA: a text file for each image of the truth, and for each class of the predictions."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...data import Annotations, ImageInfo, Truth, as_id
from ...data.ids import id_column
from ...errors import InputError
from ...hooks import built_in
from ..files.folders import refuse_namesakes
from ..files.lines import Lines, empty_folder_notes, holds_no_detections, is_number, label_files
from ..files.names import class_columns
from ..files.paths import files_in, origin_of, read_lines, subfolder_or_self
from ..files.photos import Photos
from ..files.sidecars import Sidecar, pictured
from ..joining.class_names import names_by_id
from ..request import ReadRequest

_HEADER = re.compile(r"(imagesource|gsd|acquisition)\b", re.IGNORECASE)
_CLASS_FILE = re.compile(r"Task1_(.+)\.txt", re.IGNORECASE)
_DIFFICULT = {"0": False, "1": True, "2": True}  # The kit's splitter gives 2 to a cut object.


@built_in
def detmetrics_read(source: Any, request: ReadRequest) -> Annotations | None:
    if not isinstance(source, Path) or not request.is_for("dota", recognised=True):
        return None
    found = files_in(source, (".txt",)) if source.is_dir() else [source]
    by_class = {named[1]: file for file in found if (named := _CLASS_FILE.fullmatch(file.name))}
    if request.truth is None:
        if by_class and len(by_class) == len(found):
            raise InputError(f"{origin_of(source)} is DOTA's predictions. The truth comes first.")
        return _read_truth(source, request) if source.is_dir() else None
    if by_class or (request.format and source.is_dir() and holds_no_detections(source, request)):
        refuse_namesakes(by_class.values())
        return _read_predictions(source, by_class, request.truth)
    return None


def _read_truth(source: Path, request: ReadRequest) -> Annotations | None:
    folder = subfolder_or_self(source, "labeltxt")
    has_own_files = folder != source or files_in(folder, (".txt",))
    files = label_files(folder, ReadRequest(format="dota")) if has_own_files else {}
    if not files or not (request.format or _is_dota(files)):
        return None
    lines = Lines.read(files)
    lines = lines.take(np.flatnonzero([not _HEADER.match(words[0]) for words in lines.words]))
    problem = "a line is x1 y1 x2 y2 x3 y3 x4 y4, a class, and then 1 if it is difficult or 0."
    lines.refuse_any(np.array([not _is_object(words) for words in lines.words]), problem)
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


def _is_dota(files: Mapping[str, Path]) -> bool:
    """By the first line that is not blank. A YOLO polygon has no word in it."""
    words = next((line.split() for file in files.values() for line in read_lines(file)), [""])
    has_corners = len(words) > 8 and all(map(is_number, words[:8]))
    return bool(_HEADER.match(words[0])) if not has_corners else not is_number(words[8])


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
