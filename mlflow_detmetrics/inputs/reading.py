"""Reads truth and predictions through the `detmetrics_read` plugins."""

import os
from dataclasses import replace
from typing import Any

from ..arguments import checks_arguments
from ..data import Annotations, Predictions, Truth
from ..errors import InputError, quote
from ..hooks import caller
from .batches.rotated import check_any_format
from .files.names import ClassMapSource, NamesSource, read_class_map, read_names
from .files.paths import user_path
from .files.photos import with_sizes
from .formats.unrecognised import unrecognised
from .joining.columns import build_truth
from .joining.predictions import join_predictions
from .request import ReadRequest


@checks_arguments
def read_truth(
    source: Any,
    *,
    format: str | None = None,
    box_format: str | None = None,
    class_names: NamesSource | None = None,
    photos: str | os.PathLike[str] | None = None,
    split: str | None = None,
    crowds: bool | None = None,
) -> Truth:
    """Read and check the ground truth.

    Args:
        source: A COCO file, a YOLO `data.yaml`, a folder of Pascal VOC, YOLO, DOTA, labelme or
            text labels, a list in Pascal VOC's `ImageSets`, CVAT's XML, Label Studio's JSON, a
            loaded COCO dict, or a pycocotools `COCO`.
        format: `coco`, `voc`, `yolo`, `dota`, `text`, `cvat`, `labelme` or `label-studio`, where
            it cannot be inferred.
        box_format: `xywh`, `xyxy` or `cxcywh`, where it is not the format's own. Text needs it.
            For five numbers, `cxcywh_deg_ccw` or the like names the angle's unit and direction.
        class_names: Names by class id, as a dict, a list that counts from 0, or the path of a
            `data.yaml` or of a file with one name a line.
        photos: The folder of the images, for formats that do not state their sizes, and for
            `embed_photos`.
        split: Such as `train` or `test`: of a `data.yaml`, of `ImageSets`, or of a CVAT project.
        crowds: True takes `iscrowd` at its word, and False makes such rows ordinary objects. By
            default it is taken at its word, except from CVAT, which sets it on every mask.

    Returns:
        A `Truth`, to score against as often as you like.

    Raises:
        InputError: The source cannot be read, or holds something that cannot be scored.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> box = {"image_id": 1, "category_id": 1, "bbox": [10, 10, 40, 40]}
        >>> dm.read_truth({"images": [{"id": 1}], "annotations": [box]}, class_names={1: "cat"})
        <Truth from the truth: 1 rows, 1 images, 1 classes>
    """
    if isinstance(source, Truth):
        _refuse_options(source, format, box_format, class_names, photos, split, crowds)
        return source
    names = read_names(class_names) or None
    request = ReadRequest(
        format=format,
        box_format=box_format,
        class_names=names,
        photos=None if photos is None else user_path(photos),
        split=split,
        crowds=crowds,
    )
    annotations = _read(source, request)
    if annotations.split != split:
        raise InputError(
            f"{annotations.origin} has no splits to choose from. Leave out `split` (--split), and "
            "give the file or the folder of that split's labels."
        )
    annotations = replace(
        annotations,
        images=annotations.images and with_sizes(annotations.images, request.photos),
        photos=request.photos or annotations.photos,
        crowd=annotations.crowd if crowds is None or crowds else None,
    )
    return build_truth(annotations, names)


@checks_arguments
def read_predictions(
    source: Any,
    truth: Any,
    *,
    format: str | None = None,
    box_format: str | None = None,
    class_map: ClassMapSource | None = None,
) -> Predictions:
    """Read and check predictions, and join them to the images and classes of `truth`.

    Args:
        source: A path, COCO's results as a list or a frame, a pycocotools `COCO`, Ultralytics'
            `Results`, or an `(N, 7)` array or tensor of
            `image_id, x, y, width, height, score, category_id`.
        truth: A `Truth`, or anything that `read_truth` takes.
        format, box_format: As for `read_truth`.
        class_map: The truth's id or name for each of the model's class ids: a dict, a list, or the
            path of a names file. Detections of other ids are left out, with a note.

    Returns:
        `Predictions`, for `evaluate` with that truth.

    Raises:
        InputError: The source cannot be read, or does not belong to this truth.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> truth, rows = dm.simulate()
        >>> len(dm.read_predictions(rows, truth, box_format="xywh")) == len(rows)
        True
    """
    truth = read_truth(truth)
    if isinstance(source, Predictions):
        _refuse_options(source, format, box_format, class_map)
        is_other_order = source.images.are_anonymous and source.images is not truth.images
        ids = (source.images.ids, source.classes.ids), (truth.images.ids, truth.classes.ids)
        if is_other_order or ids[0] != ids[1]:
            raise InputError(
                f"{source.origin} was read for a truth with other images or classes than "
                f"{truth.origin}. Call read_predictions again with this truth."
            )
        return source
    mapping = read_class_map(class_map)
    annotations = _read(source, ReadRequest(truth=truth, format=format, box_format=box_format))
    return join_predictions(annotations, truth, mapping)


def _refuse_options(source: Truth | Predictions, *options: object) -> None:
    if any(option is not None for option in options):
        raise InputError(f"{source!r} has been read already. Give the options to that first call.")


def _read(source: Any, request: ReadRequest) -> Annotations:
    if isinstance(source, Truth | Predictions):
        raise InputError("Truth and predictions have changed places. The truth comes first.")
    check_any_format(request.box_format or "xywh")
    name = f"The {request.role}, of type {type(source).__name__},"
    try:
        if isinstance(source, str | os.PathLike):
            source = user_path(source)
            name = quote(str(source))
            source.stat()
        if (annotations := caller("detmetrics_read")(source=source, request=request)) is None:
            raise unrecognised(source, name, request)
        return annotations
    except OSError as error:
        cause = error.strerror or f"{error}. Give a file, not a pipe"
        raise InputError(f"{error.filename or name} cannot be read: {cause}.") from error
    except RecursionError:
        raise InputError(f"{name} is nested far deeper than any annotation file.") from None
