"""The errors that this package raises on purpose, and the wording that messages share."""

import reprlib
from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """The input cannot be used. The message names the place, the cause and the cure."""


class CrosscheckError(AssertionError):
    """pycocotools computes other numbers from the same input."""


class TrackingError(RuntimeError):
    """MLflow could not be reached, or refused."""


_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80
_short.maxlevel = 2


def quote(value: object) -> str:
    """A user's value for a message: short, and with control characters escaped."""
    return _short.repr(value)


def check_argument(name: str, value: object, kind: type, *, made_by: str) -> None:
    """Refuse an argument that is not what the function `made_by` returns."""
    if not isinstance(value, kind):
        raise InputError(f"{name} is {quote(value)}. Give what {made_by} returns.")


def examples(values: Iterable[object], limit: int = 5) -> str:
    """The first few `values`, quoted."""
    first = [quote(value) for value in islice(values, limit + 1)]
    return ", ".join(first[:limit]) + (", ..." if len(first) > limit else "")


def counted(count: int, noun: str) -> str:
    """`1 class`, `1,200 classes`."""
    plural = "es" if noun.endswith(("s", "x")) else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"
