"""What Ultralytics' `predictions.json` adds to COCO's results."""

from collections.abc import Sequence
from typing import Any

from ..data.catalog import stem
from ..data.ids import UNKNOWN
from ..data.truth import Truth
from ..errors import InputError, quote


def image_keys(rows: Sequence[Any], truth: Truth | None) -> list[Any]:
    """Each row's `file_name` if the truth goes by such names, or else its `image_id`.

    The name is the better key: Ultralytics' id is the file's stem, which is 7 for `007.jpg`.
    """
    if truth is not None and rows and isinstance(name := rows[0].file_name, str):
        wanted = stem(name)
        if wanted and any(stem(image.name) == wanted for image in truth.images):
            return [str(row.file_name or row.image_id) for row in rows]
    if truth is not None and truth.format == "yolo":
        _refuse_equal_numbers(truth)
    return [row.image_id for row in rows]


def _refuse_equal_numbers(truth: Truth) -> None:
    for key in truth.images.ids:
        if isinstance(key, str) and key.isdecimal() and truth.images.index.get(int(key)) != UNKNOWN:
            raise InputError(
                f"{truth.origin} has the images {quote(key)} and '{int(key)}', which Ultralytics "
                "gives one id. Rename one of them, or give each prediction its `file_name`."
            )


def refuse_rotated(rows: Sequence[Any], origin: str) -> None:
    if rows and rows[0].rbox is not None and not rows[0].bbox:
        raise InputError(f"{origin}, entry 0 has an `rbox`. Rotated boxes cannot be scored.")
