"""Reads truth and predictions through the `detmetrics_read` plugins."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..analysis.numbering import (
    refuse_ids_for_names,
    refuse_shifted_numbering,
    reordering_notes,
    ultralytics_numbering,
)
from ..data.annotations import Annotations
from ..data.joining import ClassMap
from ..data.predictions import Predictions, build_predictions
from ..data.truth import Truth, build_truth
from ..errors import InputError, quote
from ..formats.files import user_path
from ..formats.names import NamesSource, read_names
from ..formats.request import ReadRequest
from ..hooks import implementations


def read_truth(
    source: Any,
    *,
    format: str | None = None,
    box_format: str | None = None,
    class_names: NamesSource | None = None,
    photos: str | os.PathLike[str] | None = None,
) -> Truth:
    """Read and check the ground truth.

    Args:
        source: A COCO file, a YOLO `data.yaml`, a folder of Pascal VOC, YOLO or text labels, a
            list in Pascal VOC's `ImageSets`, a loaded COCO dict, or a pycocotools `COCO`.
        format: `coco`, `voc`, `yolo` or `text`, where it cannot be inferred.
        box_format: `xywh`, `xyxy` or `cxcywh`, where it is not the format's own. Text needs it.
        class_names: Names by class id, as a dict, a list that counts from 0, or the path of a
            `data.yaml` or of a file with one name a line.
        photos: The folder of the images, for formats that do not state their sizes, and for
            `embed_photos`.

    Raises:
        InputError: The source cannot be read, or holds something that cannot be scored.
    """
    if isinstance(source, Truth):
        _refuse_options(source, format, box_format, class_names, photos)
        return source
    names = read_names(class_names) or None
    request = ReadRequest(
        format=format,
        box_format=box_format,
        class_names=names,
        photos=None if photos is None else user_path(photos),
    )
    annotations = _read(source, request)
    return build_truth(replace(annotations, photos=request.photos or annotations.photos), names)


def read_predictions(
    source: Any,
    truth: Any,
    *,
    format: str | None = None,
    box_format: str | None = None,
    class_map: ClassMap | os.PathLike[str] | None = None,
) -> Predictions:
    """Read and check predictions, and join them to the images and classes of `truth`.

    Args:
        source: A path, a loaded COCO results list, a pycocotools `COCO`, or an `(N, 7)` array of
            `image_id, x, y, width, height, score, category_id`.
        truth: A `Truth`, or anything that `read_truth` takes.
        format, box_format: As for `read_truth`.
        class_map: The truth's id or name for each of the model's class ids: a dict, a list, or the
            path of a names file. Detections of other ids are left out, with a note.

    Raises:
        InputError: The source cannot be read, or does not belong to this truth.
    """
    truth = read_truth(truth)
    if isinstance(source, Predictions):
        _refuse_options(source, format, box_format, class_map)
        if (source.images.ids, source.classes.ids) != (truth.images.ids, truth.classes.ids):
            raise InputError(
                f"{source.origin} was read for a truth with other images or classes than "
                f"{truth.origin}. Call read_predictions again with this truth."
            )
        return source
    annotations = _read(source, ReadRequest(truth=truth, format=format, box_format=box_format))
    if isinstance(class_map, os.PathLike) or (isinstance(class_map, str) and "." in class_map):
        class_map = read_names(class_map)
    if class_map is None and annotations.classes is None:
        class_map, notes = _numbering(annotations, truth)
        annotations = replace(annotations, notes=annotations.notes + notes)
    return join_predictions(annotations, truth, class_map)


def _numbering(annotations: Annotations, truth: Truth) -> tuple[ClassMap | None, tuple[str, ...]]:
    """How to read class ids that come without names, and what to tell the user about it."""
    refuse_ids_for_names(annotations, truth)
    may_be_ultralytics = (annotations.format, truth.format) == ("coco", "yolo")
    if may_be_ultralytics and (numbering := ultralytics_numbering(annotations, truth)):
        note = f"The class ids of {annotations.origin} were read as {numbering.description}."
        return numbering.class_map, (note,)
    counts_lines_of_a_names_file = annotations.format in ("yolo", "text")
    return None, reordering_notes(annotations, truth) if counts_lines_of_a_names_file else ()


def join_predictions(
    annotations: Annotations, truth: Truth, class_map: ClassMap | None
) -> Predictions:
    """Join detections to `truth`, unless their unknown classes show that ids are shifted."""
    predictions = build_predictions(annotations, truth, class_map)
    # A copy of the truth's classes, which pycocotools' `loadRes` adds, says nothing of the model's.
    by_id = class_map is None and set(annotations.classes or ()) <= set(truth.classes)
    if by_id and len(predictions) < len(annotations.boxes):
        refuse_shifted_numbering(annotations, truth)
    return predictions


def _refuse_options(source: Truth | Predictions, *options: object) -> None:
    if any(option is not None for option in options):
        raise InputError(f"{source!r} has been read already. Give the options to that first call.")


def _read(source: Any, request: ReadRequest) -> Annotations:
    if isinstance(source, Truth | Predictions):
        raise InputError("Truth and predictions have changed places. The truth comes first.")
    name = f"The {request.role}, of type {type(source).__name__},"
    try:
        if isinstance(source, str | os.PathLike):
            source = user_path(source)
            name = quote(str(source))
            source.stat()
        for _, read in implementations("detmetrics_read", source=source, request=request):
            if (annotations := read()) is not None:
                return annotations
    except OSError as error:
        cause = error.strerror or f"{error}. Give a file, not a pipe"
        raise InputError(f"{error.filename or name} cannot be read: {cause}.") from error
    except RecursionError:
        raise InputError(f"{name} is nested far deeper than any annotation file.") from None
    if request.format is not None:
        raise InputError(f"{name} cannot be read in the format {quote(request.format)}.")
    if isinstance(source, Path):
        raise InputError(
            f"{name} is in no format that can be recognised. Give a COCO .json file, a data.yaml "
            "or the folder of one split's labels, or name the `format`."
        )
    raise InputError(
        f"{name} cannot be read. Give a path or loaded COCO data, or for predictions an (N, 7) "
        'array. A frame with the columns of COCO results is converted by `.to_dict("records")`.'
    )
