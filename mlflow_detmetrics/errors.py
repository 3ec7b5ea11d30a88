"""The errors that this package raises on purpose, and the wording that messages share."""

import difflib
import reprlib
from collections.abc import Collection, Iterable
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


def examples(values: Iterable[object], limit: int = 5) -> str:
    """The first few `values`, quoted."""
    first = [quote(value) for value in islice(values, limit + 1)]
    return ", ".join(first[:limit]) + (", ..." if len(first) > limit else "")


def counted(count: int, noun: str) -> str:
    """`1 class`, `1,200 classes`."""
    plural = "es" if noun.endswith(("s", "x")) else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def hint(word: object, known: Collection[str]) -> str:
    """A sentence about what a misspelt `word` may have been meant for."""
    close = difflib.get_close_matches(str(word), list(known), n=1)
    return f"Did you mean {quote(close[0])}?" if close else f"There are {examples(known, 20)}."
