"""Grids and progress bars, drawn by rich."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import rich.box
import rich.console
import rich.progress
import rich.table
from rich.text import Text

from . import Table

_WIDTH = 100
_HEADER_RULE = rich.box.Box("\n".join(["    "] * 2 + [" -- "] + ["    "] * 5), ascii=True)


def grid_lines(table: Table, spell: Callable[[str], str]) -> list[str]:
    grid = rich.table.Table(box=_HEADER_RULE, padding=(0, 1, 0, 0))
    for at, heading in enumerate(table.header):
        grid.add_column(Text(heading), justify="right" if at else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*(Text(spell(value)) for value in row))
    text = io.StringIO()
    console = rich.console.Console(file=text, width=_WIDTH, color_system=None, force_jupyter=False)
    console.print(Text(spell(table.title)), grid if table.rows else "")
    return [line.rstrip() for line in text.getvalue().splitlines()]


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances a bar on standard error, where a person can see it."""
    console = rich.console.Console(stderr=True)
    watched = console.is_terminal or console.is_jupyter
    with rich.progress.Progress(console=console, transient=True, disable=not watched) as progress:
        yield partial(progress.advance, progress.add_task(description, total=total))
