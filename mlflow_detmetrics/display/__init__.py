"""Tables and sentences for a terminal or a notebook. Users' text stays text.

rich and Jinja2 are imported only when something is shown.
"""

import sys
import unicodedata
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple


class Table(NamedTuple):
    """Cells of plain text. The first column names the row."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def cell(value: float | int | None) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"


def as_text(tables: Sequence[Table], sentences: Sequence[str], encoding: str | None = None) -> str:
    """Plain text without colours or escape codes, for `encoding` or else for standard output."""
    from .terminal import grid_lines

    spell = partial(printable, encoding=encoding)
    lines = [line for table in tables for line in grid_lines(table, spell)]
    return "\n".join([*lines, *map(spell, sentences)]).rstrip()


def as_html(tables: Sequence[Table], sentences: Sequence[str]) -> str:
    """An HTML fragment."""
    from .html import render

    return render(__name__, "tables.html", tables=tables, sentences=sentences)


def printable(text: str, encoding: str | None = None) -> str:
    """`text` with control characters spelt out, and those that its destination cannot encode."""
    hidden = "Cc", "Cs", "Zl", "Zp"
    inert = "".join(ascii(c)[1:-1] if unicodedata.category(c) in hidden else c for c in text)
    encoding = encoding or getattr(sys.stdout, "encoding", None) or "utf-8"
    return inert.encode(encoding, "backslashreplace").decode(encoding)
