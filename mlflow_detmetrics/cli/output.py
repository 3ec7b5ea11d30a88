"""Results go to standard output; progress and notes go to standard error."""

import json
import sys
from typing import Any

import click


def say(message: str) -> None:
    """Progress, a note or an error."""
    from ..report.text import printable

    click.echo("\n".join(map(printable, message.split("\n"))), err=True)


def show(text: str) -> None:
    """A result. A name that the terminal cannot encode is escaped."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def show_json(content: Any) -> None:
    click.echo(json.dumps(content, indent=2))
