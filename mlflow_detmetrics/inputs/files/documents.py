"""Fits a JSON file, or an object that was loaded from one, to a schema."""

import codecs
import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ...errors import InputError, quote
from .paths import MIB, check_size

LARGEST_JSON = 8192 * MIB
_HEAD = 8192
_KEY = re.compile(rb'"(\w+)"\s*:')
_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")


def decode(path: Path, schema: Callable[[Any], Any]) -> Any:
    """The file at `path`. `schema` is given the type of the parts that are to stay text."""
    check_size(path, LARGEST_JSON)
    content = np.fromfile(path, np.uint8).data  # numpy's huge pages fill four times as fast.
    content = content[len(codecs.BOM_UTF8) :] if bytes(content[:3]) == codecs.BOM_UTF8 else content
    try:
        return msgspec.json.decode(content, type=schema(msgspec.Raw), strict=False)
    except (msgspec.DecodeError, UnicodeError):
        # Python writes NaN, which is not JSON, and a refusal must quote the value at fault.
        return convert(_plain_json(bytes(content), path.name), schema(Any), path.name)


def convert(document: Any, schema: Any, origin: str) -> Any:
    """`document` as `schema`. It may hold numpy values and tensors."""
    try:
        return msgspec.convert(document, schema, strict=False)
    except msgspec.ValidationError:
        plain = msgspec.to_builtins(document, builtin_types=[bytes], enc_hook=_plain_value)
    try:
        return msgspec.convert(plain, schema, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(_explain(str(error), plain, origin)) from None


def first_keys(source: Any) -> set[str]:
    """The keys near the start of a JSON file, or of a loaded dict or list. They show its format."""
    if isinstance(source, Path):
        if not source.is_file():
            return set()
        with source.open("rb") as file:
            return {key.decode() for key in _KEY.findall(file.read(_HEAD))}
    first = source[0] if isinstance(source, list | tuple) and source else source
    return set(map(str, first)) if isinstance(first, Mapping) else set()


def _plain_json(content: bytes, origin: str) -> Any:
    try:
        return json.loads(content)
    except ValueError as error:
        cause = error if content.strip() else "the file is empty"
        raise InputError(f"{origin} is not valid UTF-8 JSON: {cause}.") from None


def _plain_value(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _explain(complaint: str, document: Any, origin: str) -> str:
    """Turn msgspec's "... - at `$.images[3].id`" into a place, a cause and the value there."""
    cause, _, path = complaint.partition(" - at `$")
    place = [origin]
    for field, entry in _STEP.findall(path):
        document = document[field or int(entry)]
        place.append(field or f"entry {entry}")
    cause = cause.replace("Object missing required field", "missing the field")
    return f"{', '.join(place)}: {cause[0].lower()}{cause[1:]}. It holds {quote(document)}."
