"""Reads the JSON that Label Studio exports: a list of tasks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote

import numpy as np
from msgspec import Struct

from ...data import Annotations, ImageInfo
from ...data.catalog import pixels
from ...data.file_names import PHOTO_SUFFIXES, UPLOAD_PREFIX, base_name, has_suffix
from ...errors import InputError, counted, quote
from ...hooks import built_in
from ...shapes.mask.polygons import finite_numbers
from ..files.documents import convert, decode, first_keys
from ..files.drawings import Shape, drawn, ellipse, outline, refuse_as_predictions, turned
from ..files.folders import identified
from ..request import ReadRequest

_SERVER = re.compile(r"^\w+://[^/]*")  # It can hold a password.
_PLACES = {"x", "points", "vertices", "rle", "imageDataURL"}  # A result with one of these is drawn.
_REMARKS = "", "choices", "textarea", "number", "rating", "taxonomy"  # They copy its place.


class _Result(Struct):
    id: Any = None
    type: str = ""
    original_width: float | None = None
    original_height: float | None = None
    value: dict[str, Any] = {}

    @property
    def kind(self) -> str:
        return self.type.lower().removesuffix("labels")


class _Annotation(Struct):
    result: list[_Result] | None = None
    was_cancelled: bool = False
    ground_truth: bool = False


class _Task(Struct):
    data: dict[str, Any]
    annotations: list[_Annotation] | None = None
    completions: list[_Annotation] | None = None


@built_in
def detmetrics_read(source: Any, request: ReadRequest) -> Annotations | None:
    is_file = isinstance(source, Path) and not source.is_dir()
    if not (is_file or isinstance(source, list)) or request.format not in (None, "label-studio"):
        return None
    if not request.is_for("label-studio", recognised=_are_tasks(first_keys(source))):
        return None
    origin = source.name if is_file else f"the {request.role}"
    refuse_as_predictions(origin, "Label Studio's JSON", request)
    tasks = (
        decode(source, lambda _: list[_Task]) if is_file else convert(source, list[_Task], origin)
    )

    images, shapes, passed_over = [], [], Counter[str]()
    for at, task in enumerate(tasks):
        try:
            if (results := _final_results(task)) is not None:
                sizes = (_size(each) for each in results if each.original_width)
                images.append(ImageInfo(0, _file_name(task), *next(sizes, (0, 0))))
                shapes.append(list(_shapes(results, f"{origin}, entry {at}", passed_over)))
        except InputError as error:
            raise InputError(f"{origin}, entry {at}: {error}") from None
    found = drawn(
        origin, identified(_as_uploaded(images)), shapes, request, passed_over=passed_over
    )
    unlabelled = len(tasks) - len(images)
    note = f"Left out {counted(unlabelled, 'task')} of {origin} that nobody has labelled."
    return replace(found, format="label-studio", notes=found.notes + (note,) * bool(unlabelled))


def _are_tasks(keys: set[str]) -> bool:
    has_both = keys & {"annotations", "completions"} and keys & {"data", "result"}
    return bool(has_both) and not keys & {"images", "image_id", "categories"}


def _final_results(task: _Task) -> list[_Result] | None:
    """None for a task that was skipped or never opened, which is not the same as background."""
    done = [each for each in task.annotations or task.completions or () if not each.was_cancelled]
    done = [each for each in done if each.ground_truth] or done
    if any(_values(each) != _values(done[0]) for each in done[1:]):
        raise InputError(
            f"the task has {len(done)} different annotations. Mark one as the ground truth, or "
            "delete the others."
        )
    return (done[0].result or []) if done else None


def _values(annotation: _Annotation) -> list[dict[str, Any]]:
    return [result.value for result in annotation.result or ()]


def _file_name(task: _Task) -> str:
    """The path in the task's link, without the server and the query, which can hold a token."""
    paths = {}
    for key, link in task.data.items():
        path, _, query = _SERVER.sub("", link if isinstance(link, str) else "").partition("?")
        paths[key] = parse_qs(query).get("d", [unquote(path)])[0].lstrip("/")
    photos = {path for path in paths.values() if has_suffix(path, PHOTO_SUFFIXES)}
    if len(photos) == 1 or paths.get("image"):
        return photos.pop() if len(photos) == 1 else paths["image"]
    raise InputError(f"its `data` has the keys {quote(list(task.data))}. It must name one photo.")


def _as_uploaded(images: list[ImageInfo]) -> list[ImageInfo]:
    """Without the prefix that an upload gets, unless that alone tells two photos apart."""
    names = [
        UPLOAD_PREFIX.sub("", base_name(each.name)) if "data/upload/" in each.name else each.name
        for each in images
    ]
    uses = Counter(names)
    return [
        ImageInfo(0, name if uses[name] == 1 else image.name, image.width, image.height)
        for image, name in zip(images, names, strict=True)
    ]


def _shapes(results: list[_Result], place: str, passed_over: Counter[str]) -> Iterator[Shape]:
    """A region's outline and its label can be two results, with one id."""
    regions = defaultdict(list)
    for at, result in enumerate(results):
        regions[at if result.id is None else str(result.id)].append(result)
    for parts in regions.values():
        placed = (part for part in parts if part.value.keys() & _PLACES)
        region = min(placed, key=lambda part: part.kind in _REMARKS, default=None)
        if region and region.kind in ("keypoint", "vector"):
            passed_over[region.kind] += 1
        elif region:
            yield Shape(place, _label(parts), **_geometry(region))


def _label(parts: list[_Result]) -> str:
    lists = (each for part in parts for key, each in part.value.items() if key.endswith("labels"))
    labels = {str(label).strip() for each in lists if isinstance(each, list) for label in each}
    if len(labels) != 1:
        raise InputError(f"a region has the labels {quote(sorted(labels))}. Give it one.")
    return labels.pop()


def _geometry(region: _Result) -> dict[str, Any]:
    """Label Studio measures in percent of the image's width and height."""
    if not (scale := np.array(_size(region))).all():
        raise InputError("a region has no original_width and original_height. Add them.")

    def in_pixels(*keys: str) -> list[float]:
        percent = finite_numbers([region.value.get(key) for key in keys], ", ".join(keys))
        return (percent * np.resize(scale, len(percent)) / 100).tolist()

    (degrees, *_) = finite_numbers([region.value.get("rotation") or 0], "rotation")
    if region.kind == "rectangle":
        x, y, width, height = in_pixels("x", "y", "width", "height")
        corners = outline([x, y, x + width, y + height], fewest=2)["corners"]
        return turned({"corners": corners, "is_box": True}, degrees, pivot=(x, y))
    if region.kind == "polygon":
        return outline(outline(region.value.get("points"))["polygon"] * scale / 100)
    if region.kind == "ellipse":
        return turned(ellipse(*in_pixels("x", "y", "radiusX", "radiusY")), degrees)
    raise InputError(
        f"a region is of the type {quote(region.type)}, which is not read. Export COCO."
    )


def _size(result: _Result) -> tuple[int, int]:
    return pixels(result.original_width), pixels(result.original_height)
