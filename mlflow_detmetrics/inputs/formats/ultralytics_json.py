"""What Ultralytics' `predictions.json` adds to COCO's results."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...data import UNKNOWN, Truth
from ...data.ids import IdColumn
from ...errors import InputError, quote
from .coco_schema import Box


def image_keys(rows: Mapping[str, Any], truth: Truth | None) -> IdColumn:
    """The column `file_name` if the truth has names too, or else `image_id`.

    The name is the better key: Ultralytics' id is the file's stem, which is 7 for `007.jpg`.
    """
    ids, names = rows["image_id"], rows.get("file_name", ())
    has_names = bool(names) and isinstance(names[0], str) and bool(names[0])
    if truth is not None and has_names and any(image.name for image in truth.images):
        return [str(name or key) for name, key in zip(names, ids, strict=True)]
    if truth is not None and truth.format == "yolo":
        _refuse_equal_numbers(truth)
    return ids


def _refuse_equal_numbers(truth: Truth) -> None:
    for key in truth.images.ids:
        if isinstance(key, str) and key.isdecimal() and truth.images.index.get(int(key)) != UNKNOWN:
            raise InputError(
                f"{truth.origin} has the images {quote(key)} and '{int(key)}', which Ultralytics "
                "gives one id. Rename one of them, or give each prediction its `file_name`."
            )


def refuse_rotated(rows: Sequence[Any], origin: str) -> None:
    if rows and rows[0].rbox is not None and rows[0].bbox in (None, Box()):
        raise InputError(f"{origin}, entry 0 has an `rbox`. Rotated boxes cannot be scored.")
