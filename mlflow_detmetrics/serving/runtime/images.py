"""Turns what a client sends into upright RGB images. Text is never taken for a path or a URL."""

import base64
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from .errors import BadRequestError

MOST_BYTES = 256 << 20
MOST_PIXELS = 80_000_000
MOST_ELONGATED = 500  # A model that scales the shorter side would blow up the longer.

_FORMATS = "JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF", "JPEG2000"
_DATA_URL = re.compile(rb"data:[\w/+.-]{0,100};base64,")
_PORTABLE_MAP = re.compile(rb"P[1-6]\s")  # The one format whose files can be all ASCII.
_NO_IMAGE = (
    "is not a JPEG, PNG, WebP, BMP, TIFF or other image that can be read. Send the file's bytes, "
    "as base64 in JSON. Paths and URLs are not opened"
)


def images_in(frame: Any) -> Iterator[Image.Image]:
    """One at a time, so that a large request does not fill the memory."""
    cells = list(frame["image"])
    if len(cells) == 1 and isinstance(cells[0], list):  # MLflow makes one row of a list of text.
        cells = cells[0]
    for number, cell in enumerate(cells):
        try:
            yield in_rgb(upright(opened(cell)))
        except BadRequestError as error:
            raise BadRequestError(f"Image {number} {error}.") from None
        except Exception:  # Pillow's decoders raise all kinds.
            raise BadRequestError(f"Image {number} is damaged or cut short.") from None


def opened(given: Any) -> Image.Image:
    """The image, of which only the header has been read."""
    if isinstance(given, Path):  # JSON cannot make one.
        given = _read(given)
    if isinstance(given, str):
        given = given.encode("ascii", errors="replace")
    if isinstance(given, bytes | bytearray | memoryview):
        given = _from_bytes(bytes(given))
    elif isinstance(given, np.ndarray) and given.dtype == np.uint8 and _is_picture(given.shape):
        given = Image.fromarray(given)
    if not isinstance(given, Image.Image):
        raise BadRequestError(
            f"is a {type(given).__name__}. Send bytes or base64 or, in Python, a PIL image, a "
            "pathlib.Path, or an RGB array of uint8 (height, width, 3), in a list of images"
        )
    width, height = given.size
    if width * height > MOST_PIXELS or max(given.size) > MOST_ELONGATED * min(given.size):
        raise BadRequestError(
            f"has {width:,} × {height:,} pixels. The limit is {MOST_PIXELS:,} in all, and one side "
            f"{MOST_ELONGATED} times the other"
        )
    return given


def upright(image: Image.Image) -> Image.Image:
    """As a viewer shows it: turned by its EXIF block, unless that is damaged."""
    image.load()
    with suppress(Exception):
        return ImageOps.exif_transpose(image)
    return image


def in_rgb(image: Image.Image) -> Image.Image:
    """Of 16-bit greys the high byte is kept, as OpenCV does. Converting alone would clip them."""
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    return image if image.mode == "RGB" else image.convert("RGB")


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(min(path.stat().st_size, MOST_BYTES + 1))
    except OSError as error:
        raise BadRequestError(f"cannot be read: {error.strerror}") from None


def _from_bytes(content: bytes) -> Image.Image:
    if len(content) > MOST_BYTES:
        raise BadRequestError(f"has more than {MOST_BYTES >> 20} MB")
    # Under `inputs` and `instances`, MLflow leaves base64 undecoded.
    if content.isascii() and not _PORTABLE_MAP.match(content):
        with suppress(ValueError):
            content = base64.urlsafe_b64decode(_DATA_URL.sub(b"", content, count=1) + b"==")
    Image.init()
    # Not `Image.open`: Ultralytics makes that run pip when it meets a file that it does not know.
    for name in filter(Image.OPEN.__contains__, _FORMATS):
        open_image, accepts = Image.OPEN[name]
        if accepts and accepts(content[:16]) is True:
            return open_image(io.BytesIO(content), "")
    raise BadRequestError(_NO_IMAGE)


def _is_picture(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 or (len(shape) == 3 and shape[2] in (3, 4))
