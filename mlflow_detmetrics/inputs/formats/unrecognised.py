"""Says what a source is that no reader has taken, and what to give in its place."""

import os
from pathlib import Path
from typing import Any

from ...data.file_names import has_suffix, split_of
from ...errors import InputError, examples, quote
from ..files.data_yaml import YAML_SUFFIXES
from ..files.documents import first_keys
from ..files.lines import is_label_file
from ..request import ReadRequest

_WHAT_IS_READ = {
    "truth": "COCO, YOLO, Pascal VOC, DOTA, CVAT's XML, labelme's or Label Studio's JSON, or text",
    "predictions": "COCO's results, YOLO, DOTA or text files, an (N, 7) array, a frame or Results",
}
_KEYS_OF_FORMATS = {
    "coordinates": "Create ML's JSON",
    "annotation_id": "Label Studio's JSON-MIN",
    "shape_attributes": "the VGG Image Annotator's JSON",
    "_via_settings": "the VGG Image Annotator's JSON",
    "classTitle": "Supervisely's JSON",
    "box2d": "BDD100K's JSON",
    "dm_format_version": "Datumaro's JSON",
    "data_row": "Labelbox's JSON",
}
_COCO_KEYS = {"images", "categories", "info", "licenses", "image_id", "category_id"}
_ARCHIVES = ".zip", ".tar", ".gz", ".tgz", ".7z"
_DEEPEST, _MOST_FOLDERS = 3, 1000


def refuse_other_json(source: Any, origin: str, request: ReadRequest) -> None:
    """Raise if `source`, which is not sound COCO, was never meant to be."""
    keys = first_keys(source)
    if keys & {"image_id", "images"}:
        return
    cure = f"Give {_WHAT_IS_READ[request.role]}."
    if {"boxes", "labels"} <= keys:
        cure += " A dict for each image is what `Evaluator` takes."
    if named := [name for key, name in _KEYS_OF_FORMATS.items() if key in keys]:
        raise InputError(f"{origin}: this is {named[0]}, a format that is not read. {cure}")
    if keys - {"annotations", "bbox", "score"} and not keys & _COCO_KEYS:
        raise InputError(
            f"{origin}: this format is not read, with the keys {examples(sorted(keys), 8)}. {cure}"
        )


def unrecognised(source: Any, name: str, request: ReadRequest) -> InputError:
    """The error for a `source`, which messages call `name`."""
    cure = f"Give {_WHAT_IS_READ[request.role]}."
    problem = "cannot be read"
    if isinstance(source, Path):
        problem = "is in no format that is read"
        if source.is_dir() and (found := _sources_in(source)):
            problem = "is not one set of labels"
            cure = f"Give the file or the folder of one split's labels: {examples(found)}."
        elif has_suffix(source.name, _ARCHIVES):
            problem, cure = "is an archive", "Unpack it, and give the labels in it."
    if request.format is not None:
        problem = f"cannot be read in the format {quote(request.format)}"
    return InputError(f"{name} {problem}. {cure}")


def _sources_in(root: Path) -> list[str]:
    """The files and folders below `root` that hold labels, those for validation first."""
    found = []
    for _, (place, folders, names) in zip(range(_MOST_FOLDERS), os.walk(root), strict=False):
        folder = Path(place)
        is_deepest = len(folder.parts) - len(root.parts) >= _DEEPEST
        folders[:] = [] if is_deepest else sorted(n for n in folders if not n.startswith("."))
        files = [folder / name for name in sorted(names) if not name.startswith(".")]
        per_image = [file for file in files if has_suffix(file.name, (".txt", ".xml", ".json"))]
        if any(map(_is_about_one_image, per_image[:5])):
            found += [_whole_split(folder, root)] if folder != root else []
        else:
            found += filter(_is_about_a_set, files)
    paths = {str(path): str(path.relative_to(root)).lower() for path in found}
    return sorted(paths, key=lambda at: ("val" not in paths[at], "instances" not in paths[at]))


def _whole_split(folder: Path, root: Path) -> Path:
    """`folder`, or the one above it that stands for its split and all its subfolders."""
    above = (each for each in (folder, *folder.parents) if len(each.parts) > len(root.parts))
    heads = (f for f in above if split_of(f.name) or f.name.lower() in ("labels", "annotations"))
    return next(heads, folder)


def _is_about_one_image(file: Path) -> bool:
    if has_suffix(file.name, (".txt",)):
        return is_label_file(file)
    if has_suffix(file.name, (".xml",)):
        return file.name != "annotations.xml"
    return "shapes" in first_keys(file)


def _is_about_a_set(file: Path) -> bool:
    if has_suffix(file.name, (".json",)):
        return bool(first_keys(file) & {"images", "annotations", "licenses", "image_id"})
    return has_suffix(file.name, YAML_SUFFIXES) or file.name == "annotations.xml"
