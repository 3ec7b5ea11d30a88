"""Results go to standard output; progress and notes go to standard error."""

import json
from typing import Any

import click

from ..display import printable


def say(message: str) -> None:
    """Progress, a note or an error."""
    click.echo(_harmless(message), err=True)


def show(text: str) -> None:
    """A result."""
    click.echo(_harmless(text))


def show_json(content: Any) -> None:
    click.echo(json.dumps(content, indent=2))


def _harmless(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
