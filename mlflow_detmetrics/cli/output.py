"""Results go to standard output; progress and notes go to standard error."""

import json
import sys
from typing import Any

import click


def say(message: str) -> None:
    """Progress, a note or an error."""
    click.echo(_harmless(message), err=True)


def show(text: str) -> None:
    """A result. A name that the terminal cannot encode is escaped."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(_harmless(text).encode(encoding, "backslashreplace").decode(encoding))


def show_json(content: Any) -> None:
    click.echo(json.dumps(content, indent=2))


def _harmless(text: str) -> str:
    from ..report.text import printable

    return "\n".join(map(printable, text.split("\n")))
