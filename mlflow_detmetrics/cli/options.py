"""Option values that are more than one word or number."""

import ast
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def numbers(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    """`0.5,0.75`."""
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not numbers with commas between them.") from None


def pairs(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    """`0=1,1=2`, or JSON, or a dict as messages show it, or the path of a JSON file."""
    if text is None:
        return None
    try:
        if text.lower().endswith(".json"):
            return json.loads(Path(text).read_bytes())
        if text.lstrip().startswith(("{", "[")):
            return _literal(text)
        entries = (entry.split("=") for entry in text.split(","))
        return {key.strip(): value.strip() for key, value in entries}
    except (OSError, ValueError, SyntaxError, TypeError) as error:
        raise click.BadParameter(f"give KEY=VALUE,... or JSON or a .json file ({error}).") from None


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return ast.literal_eval(text.strip())


def class_map(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    """The path of a names file, or as `pairs`."""
    return Path(text) if text and _is_names_file(text) else pairs(context, option, text)


def class_names(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    """`cat,dog`, or as `class_map`."""
    if text is None or _is_names_file(text) or re.search(r"=|^\s*[\[{]|\.json$", text, re.I):
        return class_map(context, option, text)
    return [name.strip() for name in text.split(",")]


def _is_names_file(text: str) -> bool:
    return text.lower().endswith((".names", ".txt", ".labels", ".yaml", ".yml", "notes.json"))


def ranges(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    """`tiny=0:256,rest=256:1e10`, or as `pairs`."""
    given = pairs(context, option, text)
    if not isinstance(given, dict):
        return given
    return {
        name: ends.split(":") if isinstance(ends, str) else ends for name, ends in given.items()
    }


def limits(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> Any:
    """`mAP=0.4`, any number of times. A class's name may hold `=` itself."""
    try:
        return {text.rpartition("=")[0].strip(): float(text.rpartition("=")[2]) for text in texts}
    except ValueError:
        raise click.BadParameter("give KEY=NUMBER, such as mAP=0.4.") from None


def settings(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> Any:
    """`least_images=200`, any number of times. A value that is not JSON is text."""
    values = {}
    for name, is_given, text in (each.partition("=") for each in texts):
        text = text if is_given else click.prompt(f"The option {name}", hide_input=True, err=True)
        try:
            values[name] = json.loads(text)
        except ValueError:
            values[name] = text
    return values


def step(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    """A number, or a word such as `best`."""
    return int(text) if text and text.removeprefix("-").isdecimal() else text


def flavor_options(command: Command) -> Command:
    """How weights load, for the commands that take a `--model`."""
    flavor_help = "ultralytics, transformers or module:function. It makes weights a model."
    for option in (
        click.option(
            "--flavor-option",
            "flavor_options",
            multiple=True,
            callback=settings,
            metavar="NAME=JSON",
            help="Such as imgsz=1280. May be repeated.",
        ),
        click.option(
            "--code-path",
            "code_paths",
            multiple=True,
            metavar="PATH",
            help="More code that the flavor imports. May be repeated.",
        ),
        click.option("--flavor", help=flavor_help),
    ):
        command = option(command)
    return command
