"""Options that commands share, and values that are more than one word or number."""

import ast
import json
import re
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click

from ..engine.protocols import STANDARDS
from ..shapes import SHAPE_KINDS

Command = TypeVar("Command", bound=Callable[..., Any])

IOU_TYPE = click.Choice(list(SHAPE_KINDS))
_PROTOCOL = click.Choice(list(dict.fromkeys(name for name, _ in STANDARDS)))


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


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda so_far, option: option(so_far), reversed(options), command)


scoring_options = _together(
    click.option("--protocol", type=_PROTOCOL, default="coco", help="The rules; coco by default."),
    click.option("--iou-thresholds", callback=numbers, help="Such as 0.5,0.75."),
    click.option("--max-detections", callback=numbers, help="Such as 300, or 1,10,300."),
    click.option("--area-ranges", callback=ranges, help="Such as tiny=0:256,rest=256:1e10."),
    click.option("--keypoint-sigmas", callback=numbers, help="One for each keypoint."),
)
gate_options = _together(
    click.option(
        "--at-least",
        multiple=True,
        callback=limits,
        metavar="KEY=VALUE",
        help="Such as mAP=0.4 or AP/person=0.55. May be repeated.",
    ),
    click.option(
        "--at-most",
        multiple=True,
        callback=limits,
        metavar="KEY=VALUE",
        help="Such as latency_ms=30. May be repeated.",
    ),
    click.option("--min-images", type=int, help="The fewest images that the evaluation may have."),
    click.option("--alias", help="Move this alias to the model, if it beats the current one."),
    click.option("--rank-by", default="mAP", show_default=True, help="What ranks the versions."),
    click.option(
        "--score-threshold", type=float, help="For precision, recall and f1, and for serving."
    ),
    click.option("--fingerprint", help="The truth must have this fingerprint."),
    click.option("--max-class-drop", type=float, help="The most that a class's AP may fall."),
    click.option("--significant", is_flag=True, help="Move the alias only for a significant gain."),
    click.option("--tolerance", type=float, help="Move the alias also for a loss of at most this."),
    click.option("--replace-incomparable", is_flag=True, help="Replace a version on other truth."),
    click.option(
        "--option",
        "options",
        multiple=True,
        callback=settings,
        metavar="NAME[=JSON]",
        help="For a plugin's rule. Without a value, you are asked for it. May be repeated.",
    ),
)
# How weights load, for the commands that take a `--model`.
flavor_options = _together(
    click.option(
        "--flavor", help="ultralytics, transformers or module:function. It makes weights a model."
    ),
    click.option(
        "--code-path",
        "code_paths",
        multiple=True,
        metavar="PATH",
        help="More code that the flavor imports. May be repeated.",
    ),
    click.option(
        "--flavor-option",
        "flavor_options",
        multiple=True,
        callback=settings,
        metavar="NAME=JSON",
        help="Such as imgsz=1280. May be repeated.",
    ),
)
