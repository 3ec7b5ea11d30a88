"""Class names as a picture shows them: on one line, short, drawable and distinct."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from itertools import accumulate
from os.path import commonprefix

from ...data import Classes
from .fonts import can_draw

_MAX_COLUMNS = 28
_CONTEXT = 5  # characters kept before the place where long names differ
_MAX_ID_LENGTH = 12


def picture_names(
    classes: Classes, indices: Iterable[int], *, taken: Collection[str] = ()
) -> list[str]:
    """Names for the classes at `indices`, unlike each other and unlike those already `taken`."""
    shown = list(indices)
    tags = [_tag(classes.ids[index], index) for index in shown]
    names = _shorten_all([_one_line(classes.labels[index]) for index in shown])
    names = [
        name if name and can_draw(name) else f"class {tag}"
        for name, tag in zip(names, tags, strict=True)
    ]
    uses = Counter([*names, *taken])
    return [
        name if uses[name] == 1 else f"{name} ({tag})"
        for name, tag in zip(names, tags, strict=True)
    ]


def picture_name(name: str, otherwise: str, *, columns: int) -> str:
    """Any other text of the user's, such as a run's name; `otherwise` if it cannot be drawn."""
    line = _shorten(_one_line(name), columns)
    return line if line and can_draw(line) else otherwise


def _tag(class_id: int | str, index: int) -> str:
    """The class's id, or its position where the id is as hard to show as a name."""
    text = str(class_id)
    is_plain = text.isascii() and text.isprintable() and 0 < len(text) <= _MAX_ID_LENGTH
    return text if is_plain else f"#{index + 1}"


def _one_line(name: str) -> str:
    composed = unicodedata.normalize("NFC", name)
    visible = (" " if unicodedata.category(char) in ("Cc", "Cs") else char for char in composed)
    return " ".join("".join(visible).split())


def _shorten_all(names: list[str]) -> list[str]:
    """Cut the middle out of long names; where that makes some alike, keep what sets them apart."""
    alike = defaultdict(list)
    for name in names:
        alike[_shorten(name)].append(name)
    return [_show_difference(name, alike[_shorten(name)]) for name in names]


def _shorten(name: str, columns: int = _MAX_COLUMNS) -> str:
    if _head(name, columns) == name:
        return name
    half = columns // 2
    return f"{_head(name, half).rstrip()}…{_head(name[::-1], half - 1)[::-1].lstrip()}"


def _show_difference(name: str, group: list[str]) -> str:
    head = _head(name, _MAX_COLUMNS // 3 + 1)
    start = len(commonprefix(group)) - _CONTEXT  # noqa: RUF071 (names, not paths)
    if len(group) == 1 or start <= len(head) or _shorten(name) == name:
        return _shorten(name)
    middle = _head(name[start:], _MAX_COLUMNS // 2 + 2)
    return f"{head.rstrip()}…{middle.strip()}…"


def _head(text: str, columns: int) -> str:
    """As much of the start of `text` as fits in `columns`; an East Asian character takes two."""
    ends = accumulate(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)
    return text[: sum(end <= columns for end in ends)]
