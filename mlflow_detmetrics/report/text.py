"""Renders tables and sentences for a terminal or a notebook. Users' text stays text."""

import io
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import rich.box
import rich.console
import rich.progress
import rich.table
from rich.text import Text

from .tables import Table

_WIDTH = 100
_HEADER_RULE = rich.box.Box("\n".join(["    "] * 2 + [" -- "] + ["    "] * 5), ascii=True)


def as_text(tables: Sequence[Table], sentences: Sequence[str], encoding: str | None = None) -> str:
    """Plain text without colours or escape codes, for `encoding` or else for standard output."""
    text, spell = io.StringIO(), partial(printable, encoding=encoding)
    console = rich.console.Console(file=text, width=_WIDTH, color_system=None, force_jupyter=False)
    for table in tables:
        console.print(Text(spell(table.title)), _grid(table, spell) if table.rows else "")
    lines = [line.rstrip() for line in text.getvalue().splitlines()]
    return "\n".join([*lines, *map(spell, sentences)]).rstrip()


def as_html(tables: Sequence[Table], sentences: Sequence[str]) -> str:
    """An HTML fragment."""
    from .pages import render  # A terminal does not need Jinja2.

    return render("tables.html", tables=tables, sentences=sentences)


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances a bar on standard error, where a person can see it."""
    console = rich.console.Console(stderr=True)
    watched = console.is_terminal or console.is_jupyter
    with rich.progress.Progress(console=console, transient=True, disable=not watched) as progress:
        yield partial(progress.advance, progress.add_task(description, total=total))


def printable(text: str, encoding: str | None = None) -> str:
    """`text` with control characters spelt out, and those that its destination cannot encode."""
    hidden = "Cc", "Cs", "Zl", "Zp"
    inert = "".join(ascii(c)[1:-1] if unicodedata.category(c) in hidden else c for c in text)
    encoding = encoding or getattr(sys.stdout, "encoding", None) or "utf-8"
    return inert.encode(encoding, "backslashreplace").decode(encoding)


def _grid(table: Table, spell: Callable[[str], str]) -> rich.table.Table:
    grid = rich.table.Table(box=_HEADER_RULE, padding=(0, 1, 0, 0))
    for at, heading in enumerate(table.header):
        grid.add_column(Text(heading), justify="right" if at else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*(Text(spell(value)) for value in row))
    return grid
