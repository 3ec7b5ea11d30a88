"""Folders with a text file for each image and a line for each object."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import BoolArray, FloatArray, IntArray
from ...data import ImageInfo
from ...data.file_names import PHOTO_SUFFIXES, folders_of, has_suffix, stem
from ...data.ids import id_column
from ...errors import InputError, quote
from ..request import ReadRequest
from .folders import files_below, identified, refuse_namesakes, splits_in
from .names import NAMES_FILES
from .paths import files_in, origin_of, read_lines, read_text, short_name

_NOT_LABELS = {*NAMES_FILES, "readme.txt", "readme.dataset.txt", "readme.roboflow.txt"}


@dataclass(frozen=True)
class Places:
    """The file and the line of each row. `file` and `line` are `(N,)`."""

    names: list[str]
    file: IntArray
    line: IntArray

    @classmethod
    def of(cls, files: Iterable[Path], lines: Sequence[Sequence[int]]) -> "Places":
        file = np.repeat(np.arange(len(lines)), np.fromiter(map(len, lines), np.int64))
        line = np.fromiter(chain.from_iterable(lines), np.int64)
        return cls(list(map(short_name, files)), file, line)

    def __call__(self, row: int) -> str:
        return f"{self.names[self.file[row]]}, line {self.line[row]}"

    def numbers(self, words: Sequence[Sequence[str]]) -> FloatArray:
        """The `words` of all rows as one flat array."""
        try:
            return np.fromiter(map(float, chain.from_iterable(words)), np.float64)
        except ValueError:
            cells = ((at, word) for at, row in enumerate(words) for word in row)
            row, word = next((at, word) for at, word in cells if not is_number(word))
            raise InputError(
                f"{self(row)}: {quote(word)} stands where a number belongs. Write numbers like "
                "12 or 0.5, with spaces between them."
            ) from None


@dataclass(frozen=True)
class Lines:
    """The words of every line that is not blank, in `files`, which are keyed by their paths."""

    files: Mapping[str, Path]
    words: list[tuple[str, ...]]
    places: Places

    @classmethod
    def read(cls, files: Mapping[str, Path]) -> "Lines":
        words: list[tuple[str, ...]] = []  # The garbage collector would keep revisiting lists.
        numbers = []
        for file in files.values():
            lines = list(map(str.split, read_text(file).splitlines()))
            words += map(tuple, filter(None, lines))
            numbers.append([number for number, line in enumerate(lines, 1) if line])
        return cls(files, words, Places.of(files.values(), numbers))

    def refuse(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.places(row)} is {quote(' '.join(self.words[row]))}: {problem}")

    def refuse_any(self, rows: BoolArray, problem: str) -> None:
        if rows.any():
            raise self.refuse(int(rows.argmax()), problem)

    def take(self, rows: IntArray) -> "Lines":
        places = Places(self.places.names, self.places.file[rows], self.places.line[rows])
        return Lines(self.files, [self.words[row] for row in rows.tolist()], places)

    def image_columns(self, request: ReadRequest) -> dict[str, Any]:
        """`image_ids`, `images` and `locate`. Files that no image is named after join by id."""
        truth = request.truth
        named = [ImageInfo(0, path) for path in self.files]
        images = identified(named, keep_folders=truth is not None)
        are_names = truth is None or any(map(truth.images.files.namesakes, self.files))
        return {
            "image_ids": id_column([image.id for image in images], self.places.file),
            "images": images if are_names else None,
            "locate": self.places,
        }


def label_files(folder: Path, request: ReadRequest) -> dict[str, Path]:
    """By their paths from `folder`. Nothing, if it is the root of a data set and not one split."""
    files = _without_others(files_below(folder, (".txt",)))
    is_named = request.format or request.box_format
    own = {path: file for path, file in files.items() if "/" not in path}
    words = [] if is_named else first_words(own or files)
    if words and not _is_label_line(words) and not _holds_only_labels(folder):
        return {}
    splits, truth = splits_in(files), request.truth
    if truth is None and len(splits) > 1:
        return {}
    if truth is not None and splits and not any(folders_of(each.name) for each in truth.images):
        return {}  # Nothing says which split the truth is.
    refuse_namesakes(files.values())
    return files


def label_files_in(folder: Path) -> dict[str, Path]:
    """Those directly in `folder`, by stem."""
    files = _without_others({file.name: file for file in files_in(folder, (".txt",))})
    refuse_namesakes(files.values())
    return {stem(name): file for name, file in files.items()}


def has_label_lines(folder: Path) -> bool:
    return _is_label_line(first_words(label_files(folder, ReadRequest())))


def is_label_file(file: Path) -> bool:
    try:
        return _is_label_line(first_words({"": file}))
    except InputError:
        return False


def _is_label_line(words: Sequence[str]) -> bool:
    """Loosely, so that a line with commas for points is refused as a line, by its number."""
    return len(words) >= 5 and sum(word[-1].isdigit() for word in words) >= 4


def _holds_only_labels(folder: Path) -> bool:
    names = (entry.name for entry in folder.iterdir() if not entry.name.startswith("."))
    return all(has_suffix(name, {".txt", *PHOTO_SUFFIXES}) for name in names)


def _without_others(files: Mapping[str, Path]) -> dict[str, Path]:
    return {path: file for path, file in files.items() if file.name.lower() not in _NOT_LABELS}


def first_words(files: Mapping[str, Path]) -> list[str]:
    """The first line that is not blank, if there is one."""
    return next((line.split() for file in files.values() for line in read_lines(file)), [])


def holds_no_detections(folder: Path, request: ReadRequest) -> bool:
    """Whether `folder` is empty, as a model leaves it that has found nothing."""
    return request.truth is not None and not any(folder.glob("[!.]*"))


def empty_folder_notes(folder: Path, files: Mapping[str, Path]) -> tuple[str, ...]:
    return () if files else (f"The folder {origin_of(folder)} is empty: nothing was detected.",)


def is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True
