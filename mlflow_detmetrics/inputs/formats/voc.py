"""Reads Pascal VOC: a folder with an XML file for each image."""

from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from ...arrays import BoolArray, FloatArray
from ...data import Annotations
from ...data.catalog import pixels
from ...data.ids import id_column
from ...errors import InputError, quote
from ...hooks import built_in
from ...shapes.rotated.angles import (
    ROTATED_FORMATS,
    corners_of,
    in_radians,
    turned_about,
    upright_corners,
)
from ..files.drawings import refuse_as_predictions
from ..files.lines import Places, is_number
from ..files.markup import read_xml
from ..files.names import class_columns
from ..files.paths import origin_of, short_name
from ..files.sidecars import Sidecar, photos_for, pictured, reach_of
from ..joining.class_names import names_by_id
from ..request import ReadRequest
from .voc_files import voc_files

_CORNERS = "xmin", "ymin", "xmax", "ymax"
_ROTATED = "cx", "cy", "w", "h", "angle"  # roLabelImg turns clockwise, in radians.
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


class _Object(NamedTuple):
    line: int
    name: str
    numbers: list[str]  # Two corners and CVAT's degrees, or those of a <robndbox>.
    is_centred: bool
    difficult: bool


@built_in
def detmetrics_read(source: Any, request: ReadRequest) -> Annotations | None:
    # Labelling tools leave XML beside text labels, and only those have a choice of `box_format`.
    is_for_us = request.is_for("voc", recognised=request.box_format not in ("xywh", "cxcywh"))
    found = voc_files(source, request) if isinstance(source, Path) and is_for_us else None
    if found is None:
        return None
    refuse_as_predictions(origin_of(source), "Pascal VOC XML", request)

    read = [_read_file(path, file) for path, file in found.files.items()]
    by_file = [objects for _, objects in read]
    places = Places.of(found.files.values(), [[each.line for each in own] for own in by_file])
    objects = [each for objects in by_file for each in objects]
    numbers = places.numbers([each.numbers for each in objects]).reshape(-1, 5)
    is_centred = np.array([each.is_centred for each in objects], bool)
    boxes = np.where(is_centred[:, None], 0, numbers[:, :4])
    if (inverted := (boxes[:, 2:] < boxes[:, :2]).any(axis=1)).any():
        row = int(inverted.argmax())
        raise InputError(
            f"{places(row)}: xmin, ymin, xmax and ymax are {boxes[row].tolist()}, so a minimum is "
            "above its maximum. Correct the box."
        )
    own_boxes = np.split(boxes, np.cumsum(list(map(len, by_file))))
    sidecars = [
        each._replace(reach=reach_of(own)) for (each, _), own in zip(read, own_boxes, strict=False)
    ]
    sidecars += [Sidecar(name, "", (0, 0)) for name in found.unlabelled or ()]
    photos = photos_for(found.folder, request)
    is_whole_folder = found.unlabelled is None
    images, photo_folder, notes = pictured(sidecars, photos, with_background=is_whole_folder)
    return Annotations(
        origin=origin_of(source),
        format="voc",
        image_ids=id_column([image.id for image in images], places.file),
        boxes=boxes,
        box_format="xyxy",
        **_rotated(numbers, is_centred, origin_of(source), request.box_format),
        difficult=np.array([each.difficult for each in objects], bool),
        images=images,
        photos=photo_folder,
        split=request.split if source.is_dir() and not is_whole_folder else None,
        locate=places,
        notes=found.notes + notes,
        **class_columns([each.name for each in objects], names_by_id(request.class_names)),
    )


def _rotated(
    numbers: FloatArray, is_centred: BoolArray, origin: str, box_format: str | None
) -> dict[str, Any]:
    """The fields of `Annotations` for them. An upright box among them is one that is not turned."""
    with np.errstate(invalid="ignore"):
        corners = upright_corners(numbers[:, :4])
        corners = turned_about(corners, corners.mean(axis=1, keepdims=True), numbers[:, 4:])
        is_turned = is_centred | (numbers[:, 4] % 180 != 0)
    centred = numbers[is_centred]
    centred = in_radians(centred, box_format) if box_format in ROTATED_FORMATS else centred
    corners[is_centred] = corners_of(centred, origin)
    return {"obb": corners, "boxless": is_turned}


def _read_file(path: str, file: Path) -> tuple[Sidecar, list[_Object]]:
    root, lines = read_xml(file)
    if root.tag != "annotation":
        raise InputError(
            f"{short_name(file)} is not Pascal VOC: its root is {quote(root.tag)}, not "
            "'annotation'. If it is CVAT's XML, give that file. Otherwise move it away."
        )
    sides = (_text(root, f"size/{side}") for side in ("width", "height"))
    width, height = (pixels(float(side)) if is_number(side) else 0 for side in sides)
    objects = []
    for element in root.iter("object"):
        try:
            objects.append(_read_object(element, lines[element]))
        except InputError as error:
            raise InputError(f"{short_name(file)}, line {lines[element]}: {error}") from None
    return Sidecar(path, _text(root, "filename"), (width, height)), objects


def _read_object(element: Element, line: int) -> _Object:
    """Only the object's own children count: a `part` has a name and a box too."""
    rotated = element.findall("robndbox")
    boxes, keys = (rotated, _ROTATED) if rotated else (element.findall("bndbox"), _CORNERS)
    if len(boxes) != 1:
        raise InputError(f"the object has {len(boxes)} <bndbox> elements. Give it one.")
    name, numbers = _text(element, "name"), [_text(boxes[0], key) for key in keys]
    if "" in (values := [name, *numbers]):
        raise InputError(f"the object has no <{('name', *keys)[values.index('')]}>. Add it.")
    difficult = _text(element, "difficult")
    if difficult.lower() not in _FLAGS:
        raise InputError(f"<difficult> is {quote(difficult)}. Give 0 or 1.")
    numbers += [] if rotated else [_degrees(element)]
    return _Object(line, name, numbers, bool(rotated), _FLAGS[difficult.lower()])


def _degrees(element: Element) -> str:
    """CVAT writes the box as it was before it was turned, with an attribute."""
    attributes = element.find("attributes")
    angle = "" if attributes is None else _text(attributes, "attribute[name='rotation']/value")
    return angle if is_number(angle) else "0"


def _text(element: Element, path: str) -> str:
    return " ".join(element.findtext(path, "").split())
