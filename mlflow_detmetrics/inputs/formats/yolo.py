"""Reads YOLO labels: from a `data.yaml`, or from a folder with a text file for each image."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ...data import Annotations, Id, ImageInfo
from ...data.boxes import LARGEST_FRACTION
from ...data.catalog import listed_classes
from ...data.file_names import stem
from ...data.ids import id_column
from ...errors import InputError, counted, examples, quote
from ...hooks import built_in
from ..files.data_yaml import YAML_SUFFIXES, DataYaml, data_yaml_in
from ..files.folders import by_path, identified, refuse_namesakes
from ..files.lines import (
    Lines,
    empty_folder_notes,
    first_words,
    holds_no_detections,
    is_number,
    label_files,
    label_files_in,
)
from ..files.names import names_for
from ..files.paths import origin_of, subfolder_or_self
from ..files.photos import Photos, background_notes, common_folder, upright_size
from ..files.relative import count_outside, fits_far_better, row_sizes
from ..joining.class_names import names_by_id
from ..request import ReadRequest
from .yolo_lines import KeypointShape, YoloLines


@built_in
def detmetrics_read(source: Any, request: ReadRequest) -> Annotations | None:
    if not isinstance(source, Path) or not request.is_for("yolo", recognised=True):
        return None
    if source.is_dir():
        return _read_folder(source, request)
    if source.suffix.lower() not in YAML_SUFFIXES:
        return None
    if request.truth is not None:
        raise InputError(f"{source.name} describes a data set. The truth comes first.")
    return _read_data_set(DataYaml(source), request)


def _read_folder(source: Path, request: ReadRequest) -> Annotations | None:
    description = data_yaml_in(source) if request.truth is None else None
    folder = subfolder_or_self(source, "labels")
    data = DataYaml(description) if description else None
    if data and (request.split or data.key_of(None)):
        return _read_data_set(data, request)
    if request.format is None and request.box_format is not None:
        return None
    files = label_files(folder, request)
    if not files and not holds_no_detections(folder, request):
        return _read_data_set(data, request) if data else None
    if request.format is None and not _is_recognised(source, folder, files):
        return None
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
    refuse_namesakes(photos := data.photos(request.split))

    @cache
    def labels_for(folder: Path) -> dict[str, Path]:
        labels = _counterpart(folder, "images", "labels")
        return label_files_in(labels) if labels.is_dir() else {}

    files = {at: file for at in photos if (file := labels_for(at.parent).get(stem(at.name)))}
    if not files:
        folder = _counterpart(photos[0].parent, "images", "labels")
        raise InputError(
            f"{data.file.name}: none of its photos has a label file. Put them in {folder}."
        )
    names = names_by_id(request.class_names) or data.names
    found = _objects(data.file.name, files, photos, names, data.fields.kpt_shape, request)
    return replace(found, split=request.split)


def _read_labels(folder: Path, files: Mapping[str, Path], request: ReadRequest) -> Annotations:
    beside = _counterpart(folder.absolute(), "labels", "images")
    photos = Photos(request.photos or (beside if beside.is_dir() else folder))
    refuse_namesakes(photos.files.values())
    around = [folder, *folder.resolve().parents[:2]]
    data = next((DataYaml(file) for file in map(data_yaml_in, around) if file), None)
    names = names_by_id(request.class_names) or names_for(folder, None)
    shape, paired = data.fields.kpt_shape if data else None, _paired(folder, files, photos)
    return _objects(origin_of(folder), paired, [*photos.files.values()], names, shape, request)


def _paired(folder: Path, files: Mapping[str, Path], photos: Photos) -> dict[Path, Path]:
    """The label file of each photo that has one."""
    found = {path: photos.find(path) for path in files}
    if lost := [stem(path) for path in files if not found[path]]:
        raise InputError(
            f"{origin_of(folder)}: YOLO labels are fractions of each photo's size, and no photo "
            f"was found for {counted(len(lost), 'label file')} ({examples(lost)}). Pass `photos` "
            "(--photos), the folder that has them."
        )
    paired: dict[str, str] = {}
    for path, (photo, *others) in found.items():
        if others or paired.setdefault(photo, path) != path:
            rivals = [path, photo, *others] if others else [paired[photo], path, photo]
            raise InputError(
                f"{origin_of(folder)}: it is unclear which of {examples(rivals)} belong together. "
                f"Give labels and photos the same subfolders, as for {quote(photo)}."
            )
    return {photos.files[photo]: files[path] for photo, path in paired.items()}


def _objects(
    origin: str,
    files: Mapping[Path, Path],
    photos: Sequence[Path],
    names: Mapping[Id, str],
    keypoint_shape: KeypointShape | None,
    request: ReadRequest,
) -> Annotations:
    """`files` has the label file of each of the `photos` that has one."""
    photo_folder = common_folder(photos)
    images = _described(photos, photo_folder)
    labelled = {images[photo].id: file for photo, file in files.items()}  # One for all spellings.
    distinct = list({image.id: image for image in images.values()}.values())
    lines = Lines.read({str(key): file for key, file in labelled.items()})
    rows = YoloLines.of_objects(lines)
    notes = background_notes(len(distinct) - len(labelled), len(distinct))
    if repeats := len(lines.words) - len(rows.class_ids):
        notes += (f"Left out {counted(repeats, 'repeated line')}, as Ultralytics does.",)
    annotations = _unscaled(
        origin,
        rows,
        names,
        request,
        image_ids=id_column(list(labelled), rows.lines.places.file),
        images=distinct,
        locate=rows.lines.places,
        photos=photo_folder,
        notes=notes,
    )
    sizes = row_sizes(annotations, None)
    return rows.with_shapes(annotations, sizes, keypoint_shape or rows.evident_keypoint_shape())


def _described(photos: Sequence[Path], photo_folder: Path | None) -> dict[Path, ImageInfo]:
    resolved = cache(Path.resolve)
    places = [resolved(photo.parent) / photo.name for photo in photos]
    paths = by_path(places, photo_folder or Path())
    images = identified([ImageInfo(0, path, *upright_size(at)) for path, at in paths.items()])
    by_place = dict(zip(paths.values(), images, strict=True))
    return {photo: by_place[place] for photo, place in zip(photos, places, strict=True)}


def _read_predictions(folder: Path, files: Mapping[str, Path], request: ReadRequest) -> Annotations:
    assert request.truth is not None
    rows = YoloLines.of_detections(Lines.read(files))
    if rows.common_width == 4:
        is_named = "labels" in (origin_of(folder), folder.resolve().parent.name)
        is_expected = request.format is not None or is_named or rows.are_tracked
        _refuse_leading_scores(rows, is_expected=is_expected)
    names, columns = names_for(folder, request.truth), rows.lines.image_columns(request)
    notes = empty_folder_notes(folder, files)
    annotations = _unscaled(origin_of(folder), rows, names, request, notes=notes, **columns)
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
    origin: str, rows: YoloLines, names: Mapping[Id, str], request: ReadRequest, **fields: Any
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
        **fields,
    )


def _counterpart(folder: Path, old: str, new: str) -> Path:
    """`folder` with its last part called `old` renamed. Labels may also lie among the photos."""
    parts = list(folder.parts)
    if old in parts:
        parts[len(parts) - 1 - parts[::-1].index(old)] = new
    return Path(*parts)
