"""Reads truth and predictions through the `detmetrics_read` plugins."""

import os
from pathlib import Path
from typing import Any

from ..analysis.numbering import refuse_shifted_numbering
from ..data.annotations import Annotations
from ..data.joining import ClassMap
from ..data.predictions import Predictions, build_predictions
from ..data.truth import ClassNames, Truth, build_truth
from ..errors import InputError, quote
from ..formats.request import ReadRequest
from ..hooks import implementations


def read_truth(
    source: Any,
    *,
    format: str | None = None,
    box_format: str | None = None,
    class_names: ClassNames | None = None,
    photos: str | os.PathLike[str] | None = None,
) -> Truth:
    """Read and check the ground truth.

    Args:
        source: A path, a loaded COCO dict, or a pycocotools `COCO`.
        format: The source's format, where it cannot be inferred.
        box_format: `xywh`, `xyxy` or `cxcywh`, where it is not the format's own.
        class_names: Names by class id, as a dict or as a list that counts from 0.
        photos: The folder of the images, for formats that do not state their sizes.

    Raises:
        InputError: The source cannot be read, or holds something that cannot be scored.
    """
    if isinstance(source, Truth):
        _refuse_options(source, format, box_format, class_names, photos)
        return source
    request = ReadRequest(
        format=format,
        box_format=box_format,
        class_names=class_names,
        photos=None if photos is None else Path(photos),
    )
    return build_truth(_read(source, request), class_names)


def read_predictions(
    source: Any,
    truth: Any,
    *,
    format: str | None = None,
    box_format: str | None = None,
    class_map: ClassMap | None = None,
) -> Predictions:
    """Read and check predictions, and join them to the images and classes of `truth`.

    Args:
        source: A path, a loaded COCO results list, a pycocotools `COCO`, or an `(N, 7)` array of
            `image_id, x, y, width, height, score, category_id`.
        truth: A `Truth`, or anything that `read_truth` takes.
        format, box_format: As for `read_truth`.
        class_map: The truth's id or name for each of the model's class ids. Detections of other
            ids are left out, with a note.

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
    return join_predictions(annotations, truth, class_map)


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
            source = Path(source).expanduser()
            name = quote(str(source))
            source.stat()
        for _, read in implementations("detmetrics_read", source=source, request=request):
            if (annotations := read()) is not None:
                return annotations
    except OSError as error:
        raise InputError(f"{error.filename or name} cannot be read: {error.strerror}.") from error
    except RecursionError:
        raise InputError(f"{name} is nested far deeper than any annotation file.") from None
    if request.format is not None:
        raise InputError(f"{name} cannot be read in the format {quote(request.format)}.")
    raise InputError(f"{name} is in no format that can be recognised. Name one with `format`.")
