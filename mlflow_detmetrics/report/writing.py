"""Writes the report to a file."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

from ..arguments import checks_arguments
from ..display.html import with_caption
from ..errors import InputError, quote
from ..inputs.files.paths import user_path
from ..inputs.files.photos import checked_folder
from ..scoring.result import Result
from .page.document import report_page
from .review import Review

_DOCTYPE = b"<!doctype html"


@checks_arguments
def write_report(
    result: Result,
    path: str | os.PathLike[str],
    *,
    photos: str | os.PathLike[str] | None = None,
    score_threshold: float | None = None,
) -> Path:
    """Write one HTML page on why a `result` has its mAP to `path`, and return that path.

    Args:
        photos: The folder of the images. Small copies of the worst ones go into the page.
        score_threshold: For the operating point. By default, the one with the best F1.

    Raises:
        InputError: `path` cannot be written or is another kind of file, or `photos` is no folder.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> dm.write_report(dm.evaluate(*dm.simulate()), "report.html").name
        'report.html'
    """
    check_report_path(file := user_path(path))
    folder = None if photos is None else checked_folder(photos)
    page = report_page(Review(result, score_threshold, folder))
    if result.source is not None:
        page = with_caption(page, str(result.source))
    try:
        _write_whole(file.resolve(), page.encode(errors="replace"))
    except OSError as error:
        raise InputError(
            f"The report cannot be written to {quote(str(path))}: {error.strerror}. "
            "Name a file in a folder that exists and can be written."
        ) from None
    return file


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
