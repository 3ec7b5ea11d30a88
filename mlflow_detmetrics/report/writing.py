"""Writes the report to a file."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

from ..analysis.comparison.differences import compare_results
from ..analysis.operating_point import ScoreThreshold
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
    baseline: Result | None = None,
    photos: str | os.PathLike[str] | None = None,
    score_threshold: ScoreThreshold = None,
) -> Path:
    """Write one HTML page on why a `result` has its mAP to `path`, and return that path.

    Args:
        baseline: Another result on the same truth. The page then shows the two side by side.
        photos: The folder of the images. Up to 10 MB of small copies go into the page.
        score_threshold: Where the page's slider starts, as for `operating_point`.

    Raises:
        InputError: `path` cannot be written or is another kind of file, `photos` is no folder, or
            the baseline has other truth or settings.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> dm.write_report(dm.evaluate(*dm.simulate()), "report.html").name
        'report.html'
    """
    check_report_path(file := user_path(path))
    folder = None if photos is None else checked_folder(photos)
    review = Review(result, score_threshold, folder)
    page = report_page(review, None if baseline is None else compare_results(baseline, result))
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
