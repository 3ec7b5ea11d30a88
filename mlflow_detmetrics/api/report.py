"""The report and the worst images, straight from a result."""

from __future__ import annotations

import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..analysis.advice import advise
from ..analysis.operating_point import point_at_lowest_iou
from ..analysis.review import Review
from ..errors import InputError, check_argument, quote
from ..formats.files import user_path
from ..formats.thumbnails import checked_folder
from .result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PathLike = str | os.PathLike[str]
_DOCTYPE = b"<!doctype html"


def write_report(
    result: Result,
    path: PathLike,
    *,
    photos: PathLike | None = None,
    score_threshold: float | None = None,
) -> Path:
    """Write one self-contained HTML page that says why mAP is what it is, and return its path.

    Args:
        photos: The folder of the images. Small copies of the worst ones go into the page.
        score_threshold: For the operating point. By default, the one with the best F1.

    Raises:
        InputError: `path` cannot be written or is another kind of file, or `photos` is no folder.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path is {quote(path)}. Name the file to write, such as 'report.html'.")
    check_report_path(file := user_path(path))
    page = report_page(_review(result, photos, score_threshold))
    if result.source is not None:
        from ..report.pages import with_caption

        page = with_caption(page, str(result.source))
    try:
        _write_whole(file.resolve(), page.encode(errors="replace"))
    except OSError as error:
        raise InputError(
            f"The report cannot be written to {quote(str(path))}: {error.strerror}. "
            "Name a file in a folder that exists and can be written."
        ) from None
    return file


def plot_worst_images(
    result: Result,
    *,
    photos: PathLike | None = None,
    score_threshold: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the images with the most mistakes, with their truth, hits, false alarms and misses.

    Args:
        photos: The folder of the images. Without it, boxes are drawn on a blank canvas.
        score_threshold: By default, the one with the best F1.
        ax: Axes to draw on, in place of a new figure.
    """
    from ..report.plots.worst_images import draw_worst_images

    return draw_worst_images(_review(result, photos, score_threshold), ax=ax)


def check_report_path(file: Path) -> None:
    """A report replaces only a page, so that a slip of the hand cannot cost labels or a photo."""
    with suppress(OSError):  # Writing will say what is wrong.
        if not file.is_file() or file.resolve().suffix.lower() in (".html", ".htm"):
            return
        with file.open("rb") as existing:
            start = existing.read(len(_DOCTYPE)).lower()
            if start != _DOCTYPE and (start or file.suffix):  # An empty label file is one too.
                raise InputError(
                    f"The report would overwrite {quote(str(file))}, which is no HTML page. "
                    "Name another file, such as 'report.html'."
                )


def report_page(review: Review) -> str:
    from ..report.document import as_page

    return as_page(review, advise(review))


def _review(result: Result, photos: PathLike | None, score_threshold: float | None) -> Review:
    check_argument("result", result, Result, made_by="evaluate")
    point = point_at_lowest_iou(result, score_threshold)
    return Review(result, point, None if photos is None else checked_folder(photos))


def _write_whole(file: Path, content: bytes) -> None:
    if file.exists() and not file.is_file():
        raise OSError(0, "it is not a plain file")
    draft = file.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(content)
        draft.replace(file)
    finally:
        with suppress(OSError):
            draft.unlink()
