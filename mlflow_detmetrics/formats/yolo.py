"""Reads YOLO labels: from a `data.yaml`, or from a folder with a text file for each image."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..data.annotations import Annotations
from ..data.ids import Id
from ..data.truth import names_by_id
from ..errors import InputError, counted, examples
from ..hooks import hookimpl
from .data_yaml import YAML_SUFFIXES, DataYaml
from .files import origin_of, subfolder_or_self
from .lines import (
    Lines,
    empty_folder_notes,
    first_words,
    holds_no_detections,
    is_number,
    label_files,
)
from .names import listed_classes, names_in, read_names
from .photos import common_folder, describe_photos, photos_in
from .relative import LARGEST_FRACTION, count_outside, fits_far_better, row_sizes
from .request import ReadRequest
from .yolo_lines import KeypointShape, YoloLines


@hookimpl
def detmetrics_read(source: Any, request: ReadRequest) -> Annotations | None:
    if not isinstance(source, Path) or not request.is_for("yolo", recognised=True):
        return None
    if source.is_dir():
        return _read_folder(source, request)
    if source.suffix.lower() not in YAML_SUFFIXES:
        return None
    if request.truth is not None:
        raise InputError(f"{source.name} describes a data set. The truth comes first.")
    return _read_data_set(DataYaml.read(source), request)


def _read_folder(source: Path, request: ReadRequest) -> Annotations | None:
    description = _data_yaml_in(source) if request.truth is None else None
    if description and (data := DataYaml.read(description)).split:
        return _read_data_set(data, request)
    if request.format is None and request.box_format is not None:
        return None
    folder = subfolder_or_self(source, "labels")
    files = label_files(folder)
    if request.format is None and not _is_recognised(source, folder, files):
        return None
    if not files and not holds_no_detections(folder, request):
        raise InputError(f"{folder} holds no .txt files. Give the folder of one split's labels.")
    read = _read_labels if request.truth is None else _read_predictions
    return read(folder, files, request)


def looks_like_yolo(words: list[str]) -> bool:
    """Whether a line is a class id and at least four fractions."""
    if len(words) < 5 or not all(map(is_number, words)):
        return False
    return all(abs(float(word)) <= LARGEST_FRACTION for word in words[1:5])


def _is_recognised(source: Path, folder: Path, files: Mapping[str, Path]) -> bool:
    if words := first_words(files):
        return looks_like_yolo(words)
    return bool(files) or folder != source


def _read_data_set(data: DataYaml, request: ReadRequest) -> Annotations:
    photos = data.photos()
    files = _labels_of(photos, lambda folder: _counterpart(folder, "images", "labels"))
    if not files:
        folder = _counterpart(next(iter(photos.values())).parent, "images", "labels")
        raise InputError(
            f"{data.file.name}: none of its photos has a label file. Put them in {folder}."
        )
    names = names_by_id(request.class_names) or data.names
    return _objects(data.file.name, files, photos, names, data.fields.kpt_shape, request)


def _read_labels(folder: Path, files: Mapping[str, Path], request: ReadRequest) -> Annotations:
    beside = _counterpart(folder.absolute(), "labels", "images")
    album = request.photos or (beside if beside.is_dir() else folder)
    photos = photos_in(album)
    if lost := [key for key in files if key not in photos]:
        raise InputError(
            f"{origin_of(folder)}: YOLO labels are fractions of each photo's size, and no photo "
            f"was found for {counted(len(lost), 'label file')} ({examples(lost)}). Pass `photos` "
            "(--photos), the folder that has them."
        )
    deeper = {key: photo for key, photo in photos.items() if key not in files}
    files = {**files, **_labels_of(deeper, lambda each: folder / each.relative_to(album))}
    around = [folder, *folder.resolve().parents[:2]]
    data = next((DataYaml.read(file) for file in map(_data_yaml_in, around) if file), None)
    names = names_by_id(request.class_names) or _names_near(folder) or (data.names if data else {})
    shape = data.fields.kpt_shape if data else None
    return _objects(origin_of(folder), files, photos, names, shape, request)


def _objects(
    origin: str,
    files: Mapping[str, Path],
    photos: Mapping[str, Path],
    names: Mapping[Id, str],
    keypoint_shape: KeypointShape | None,
    request: ReadRequest,
) -> Annotations:
    rows = YoloLines.parse(Lines.read(files), has_scores=False)
    annotations = replace(
        _unscaled(origin, rows, names, request),
        images=describe_photos(photos),
        photos=common_folder(photos.values()),
    )
    if len(files) < len(photos) / 2:
        bare = len(photos) - len(files)
        note = f"{bare:,} of {len(photos):,} photos have no label file, and count as background."
        annotations = replace(annotations, notes=(note,))
    sizes = row_sizes(annotations, None)
    return rows.with_shapes(annotations, sizes, keypoint_shape or rows.evident_keypoint_shape())


def _read_predictions(folder: Path, files: Mapping[str, Path], request: ReadRequest) -> Annotations:
    assert request.truth is not None
    rows = YoloLines.parse(Lines.read(files), has_scores=True)
    if rows.common_width == 4:
        _refuse_leading_scores(
            rows, is_expected=request.format is not None or origin_of(folder) == "labels"
        )
    annotations = _unscaled(origin_of(folder), rows, names_in(folder), request)
    annotations = replace(annotations, notes=empty_folder_notes(folder, files))
    sizes = row_sizes(annotations, request.truth)
    return rows.with_shapes(annotations, sizes, rows.predicted_keypoint_shape(request.truth))


def _refuse_leading_scores(rows: YoloLines, *, is_expected: bool) -> None:
    """A class and five fractions may also be a text folder's `class score cx cy w h`."""
    trailing = rows.values.reshape(-1, 4)
    leading = np.column_stack([trailing[:, 1:], rows.scores])
    is_evident = fits_far_better(trailing, than=leading) and not count_outside(trailing)
    if fits_far_better(leading, than=trailing):
        raise rows.lines.refuse(
            0,
            "the scores seem to come first, and YOLO's come last. Pass format='text' and "
            "`box_format` (--box-format), such as cxcywh.",
        )
    if not (is_expected or is_evident):
        raise rows.lines.refuse(
            0,
            "the score may be first or last. Pass format='yolo' (--format) if it is last, or "
            "`box_format` (--box-format) if it is first.",
        )


def _unscaled(
    origin: str, rows: YoloLines, names: Mapping[Id, str], request: ReadRequest
) -> Annotations:
    if request.box_format not in (None, "cxcywh"):
        raise InputError(f"{origin}: YOLO boxes are always cxcywh. Leave out `box_format`.")
    return Annotations(
        origin=origin,
        format="yolo",
        class_ids=rows.class_ids,
        boxes=np.empty((len(rows.class_ids), 4)),
        scores=None if request.truth is None else rows.scores,
        classes=listed_classes(names),
        **rows.lines.image_columns(request),
    )


def _data_yaml_in(folder: Path) -> Path | None:
    files = (folder / f"{name}{suffix}" for name in ("data", "dataset") for suffix in YAML_SUFFIXES)
    return next(filter(Path.is_file, files), None)


def _names_near(folder: Path) -> dict[Id, str]:
    """From among the labels, or from a file beside their folder that is clearly theirs."""
    folder = folder.resolve()
    beside = (folder.parent / name for name in (f"{folder.name}.names", "classes.txt", "obj.names"))
    return names_in(folder) or read_names(next(filter(Path.is_file, beside), None))


def _counterpart(folder: Path, old: str, new: str) -> Path:
    """`folder` with its last part called `old` renamed. Labels may also lie among the photos."""
    parts = list(folder.parts)
    if old in parts:
        parts[len(parts) - 1 - parts[::-1].index(old)] = new
    return Path(*parts)


def _labels_of(photos: Mapping[str, Path], place: Callable[[Path], Path]) -> dict[str, Path]:
    """The label file of each photo that has one. `place` turns a photo's folder into theirs."""

    @cache
    def labels_for(folder: Path) -> dict[str, Path]:
        return label_files(place(folder)) if place(folder).is_dir() else {}

    return {key: file for key, at in photos.items() if (file := labels_for(at.parent).get(key))}
