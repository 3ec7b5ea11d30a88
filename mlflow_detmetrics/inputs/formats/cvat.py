"""Reads the XML that CVAT exports as "CVAT for images"."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from ...arrays import Array
from ...data import Annotations, ImageInfo
from ...data.catalog import pixels
from ...data.file_names import has_suffix
from ...errors import InputError, examples, quote
from ...hooks import built_in
from ...shapes.mask.polygons import finite_numbers
from ...shapes.mask.rle import checked_size
from ..files.drawings import Shape, drawn, ellipse, outline, refuse_as_predictions, turned
from ..files.folders import identified
from ..files.markup import read_xml
from ..files.paths import MIB
from ..request import ReadRequest

LARGEST_EXPORT = 512 * MIB
_NO_OBJECTS = "polyline", "points", "skeleton", "cuboid"


@built_in
def detmetrics_read(source: Any, request: ReadRequest) -> Annotations | None:
    if not isinstance(source, Path) or request.format not in (None, "cvat"):
        return None
    file = source / "annotations.xml" if source.is_dir() else source
    is_xml = has_suffix(file.name, (".xml",))
    if not file.is_file() or not request.is_for("cvat", recognised=is_xml):
        return None
    root, lines = read_xml(file, LARGEST_EXPORT)
    if root.tag != "annotations":
        return None
    refuse_as_predictions(file.name, "CVAT's XML", request)
    if root.find("track") is not None:
        raise InputError(f"{file.name} is in the format CVAT for video. Export CVAT for images.")

    entries, notes = _of_split(root.findall("image"), file.name, request.split)
    images, shapes, passed_over = [], [], Counter[str]()
    for entry in entries:
        images.append(_image(entry, f"{file.name}, line {lines[entry]}"))
        passed_over.update(each.tag for each in entry if each.tag in _NO_OBJECTS)
        drawings = (each for each in entry if each.tag in _GEOMETRY)
        shapes.append([_shape(each, f"{file.name}, line {lines[each]}") for each in drawings])
    labels = [each for each in root.iterfind("meta/*/labels/label") if not each.findtext("parent")]
    classes = [name for label in labels if (name := label.findtext("name", "").strip())]
    found = drawn(
        file.name, identified(images), shapes, request, passed_over=passed_over, classes=classes
    )
    photos = file.with_name("images")
    return replace(
        found,
        format="cvat",
        split=request.split,
        photos=photos if photos.is_dir() else None,
        notes=found.notes + notes,
    )


def _of_split(
    entries: list[Element], origin: str, split: str | None
) -> tuple[list[Element], tuple[str, ...]]:
    """The export of a whole project says which subset each image is in."""
    subsets = sorted({name for entry in entries if (name := entry.get("subset"))})
    if split is None:
        note = (
            f"All subsets of {origin} were read: {examples(subsets)}. `split` (--split) picks one."
        )
        return entries, (note,) if len(subsets) > 1 else ()
    chosen = [each for each in entries if each.get("subset", "").lower() == split.lower()]
    if not chosen:
        raise InputError(
            f"split is {quote(split)}. The subsets of {origin} are {examples(subsets) or 'none'}."
        )
    return chosen, ()


def _image(entry: Element, place: str) -> ImageInfo:
    try:
        if not (name := entry.get("name")):
            raise InputError("the image has no name. Add it.")
        width, height = _numbers(entry, "width", "height")
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    subset = entry.get("subset")
    return ImageInfo(0, f"{subset}/{name}" if subset else name, pixels(width), pixels(height))


def _shape(element: Element, place: str) -> Shape:
    try:
        if not (label := element.get("label", "").strip()):
            raise InputError(f"the {element.tag} has no label. Add it.")
        (degrees,) = _numbers(element, "rotation") if "rotation" in element.attrib else (0,)
        group = None if element.get("group_id", "0") == "0" else element.get("group_id")
        return Shape(place, label, group=group, **turned(_GEOMETRY[element.tag](element), degrees))
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _box(element: Element) -> dict[str, Any]:
    left, top, right, bottom = corners = _numbers(element, "xtl", "ytl", "xbr", "ybr")
    if right < left or bottom < top:
        raise InputError(
            f"xtl, ytl, xbr and ybr are {corners}, so the box is inverted. Correct it."
        )
    return {"corners": corners, "is_box": True}


def _polygon(element: Element) -> dict[str, Any]:
    return outline([pair.split(",") for pair in element.get("points", "").split(";")])


def _ellipse(element: Element) -> dict[str, Any]:
    return ellipse(*_numbers(element, "cx", "cy", "rx", "ry"))


def _mask(element: Element) -> dict[str, Any]:
    left, top, width, height = map(int, _numbers(element, "left", "top", "width", "height"))
    bitmap = partial(_bitmap, element.get("rle", ""), checked_size((height, width)))
    return {"corners": [left, top, left + width, top + height], "bitmap": bitmap}


def _bitmap(text: str, size: tuple[int, int]) -> Array:
    """CVAT's runs go along the rows of the mask's own box, and start with an empty one."""
    runs = finite_numbers(text.split(","), "run lengths")
    if (runs != np.abs(runs.round())).any() or runs.sum() != size[0] * size[1]:
        raise InputError("the mask's run lengths do not add up to its width times its height.")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs.astype(np.int64)).reshape(size)


def _numbers(element: Element, *names: str) -> list[float]:
    return finite_numbers([element.get(name) for name in names], ", ".join(names)).tolist()


_GEOMETRY = {"box": _box, "polygon": _polygon, "ellipse": _ellipse, "mask": _mask}
