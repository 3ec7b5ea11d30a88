"""Turns other libraries' objects for one image into our dict, without importing any of them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...data.boxes import BOX_FORMATS
from ...data.file_names import PHOTO_SUFFIXES, has_suffix
from ...errors import InputError, quote
from ...shapes import ROTATED
from ...shapes.resizing import Letterbox
from .rotated import with_rotated_boxes

PerImage = Sequence[Mapping[str, Any]]

_MADE_UP_NAME = re.compile(r"image\d+\.jpg")  # Ultralytics counts these anew in each batch.


def as_dicts(images: Any, role: str, box_format: str = "") -> PerImage:
    """A dict for each of `images`, which are the `predictions` or the `targets`."""
    if not isinstance(images, list | tuple) and (is_results(images) or _is_detections(images)):
        images = [images]
    if isinstance(images, Sequence) and all(
        type(each) is dict or is_image(each) for each in images
    ):
        return [
            with_rotated_boxes(each if type(each) is dict else _as_dict(each), box_format)
            for each in images
        ]
    raise InputError(
        f"{role} must be a list with one dict per image, or Ultralytics' Results or supervision's "
        f"Detections, not {quote(images)}."
    )


def is_image(value: Any) -> bool:
    return isinstance(value, Mapping) or is_results(value) or _is_detections(value)


def is_results(value: Any) -> bool:
    """Whether `value` is Ultralytics' `Results`."""
    return _is_a(value, "Results", "ultralytics")


def stated_format(image: Mapping[str, Any], otherwise: str) -> str:
    """The layout of an image's boxes, which torchvision's `BoundingBoxes` state themselves."""
    if (stated := getattr(image.get("boxes"), "format", None)) is None:
        stated = image.get("box_format")
        return stated if isinstance(stated, str) and stated in BOX_FORMATS else otherwise
    return str(getattr(stated, "name", stated)).lower()


def from_results(results: Any) -> dict[str, Any]:
    """Ultralytics gives boxes and poses in the original image, and masks on its own canvas."""
    if (boxes := results.boxes if results.obb is None else results.obb) is None:
        raise InputError(
            f"The Results for {quote(results.path)} have no boxes. Give those of a detector."
        )
    image = {"scores": boxes.conf, "labels": boxes.cls, "class_names": results.names}
    if results.obb is None:
        image |= {"boxes": boxes.xyxy, "box_format": "xyxy"}
    else:
        image["obb"] = ROTATED.stack([boxes.xywhr], "The Results")[0]
    path = str(results.path or "")
    if has_suffix(path, PHOTO_SUFFIXES) and not _MADE_UP_NAME.fullmatch(path):
        image["file_name"] = path
    if results.masks is not None:
        masks = results.masks.data
        letterbox = Letterbox.centred(results.orig_shape[::-1], canvas=masks.shape[:0:-1])
        image["masks"] = letterbox.masks(masks)
    if results.keypoints is not None:
        image["keypoints"] = results.keypoints.data
    return image if len(boxes) else image | {"masks": [], "keypoints": []}


def _from_detections(detections: Any) -> dict[str, Any]:
    metadata = getattr(detections, "metadata", {})
    image = {
        "boxes": None if "xyxyxyxy" in detections.data else detections.xyxy,
        "obb": detections.data.get("xyxyxyxy"),
        "box_format": "xyxy",
        "scores": detections.confidence,
        "labels": detections.class_id,
        "masks": detections.mask,
        "category_name": detections.data.get("class_name"),
        **{key: metadata.get(key) for key in ("image_id", "file_name")},
    }
    if not len(detections):
        image |= {"scores": [], "labels": [], "masks": [], "obb": []}
    return {key: value for key, value in image.items() if value is not None}


def _as_dict(image: Any) -> Mapping[str, Any]:
    if isinstance(image, Mapping):
        return image
    return from_results(image) if is_results(image) else _from_detections(image)


def _is_detections(value: Any) -> bool:
    return _is_a(value, "Detections", "supervision")


def _is_a(value: Any, name: str, package: str) -> bool:
    kinds = type(value).__mro__
    return any(kind.__name__ == name and kind.__module__.startswith(package) for kind in kinds)
