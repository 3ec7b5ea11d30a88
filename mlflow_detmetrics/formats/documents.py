"""Fits a JSON file, or an object that was loaded from one, to a schema."""

import codecs
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ..data.arrays import FloatArray
from ..errors import InputError, quote
from .files import MIB, check_size

LARGEST_JSON = 8192 * MIB
_PARTS_AT_ONCE = 128
_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")


def decode(path: Path, schema: Callable[[Any], Any]) -> Any:
    """The file at `path`. `schema` is given the type of the parts for `decode_deferred`."""
    check_size(path, LARGEST_JSON)
    content = np.fromfile(
        path, np.uint8
    ).data  # numpy's memory comes in huge pages, which is faster.
    content = content[len(codecs.BOM_UTF8) :] if bytes(content[:3]) == codecs.BOM_UTF8 else content
    try:
        return msgspec.json.decode(content, type=schema(msgspec.Raw), strict=False)
    except (msgspec.DecodeError, UnicodeError):
        # Python writes NaN, which is not JSON, and a refusal must quote the value at fault.
        return convert(_plain_json(bytes(content), path.name), schema(Any), path.name)


def decode_deferred(parts: list[Any], origin: str) -> Iterator[Any]:
    """The values of parts that `decode` has left as text.

    A few at a time, so that their millions of numbers never exist as Python objects all at once.
    """
    if not any(isinstance(part, msgspec.Raw) for part in parts):
        yield from parts
        return
    try:
        for at in range(0, len(parts), _PARTS_AT_ONCE):
            yield from msgspec.json.decode(msgspec.json.encode(parts[at : at + _PARTS_AT_ONCE]))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"{origin} has a mask or keypoints that cannot be read: {error}."
        ) from None


def decode_alike(parts: list[Any], kind: Any) -> list[Any] | None:
    """Parts that `decode` has left as text, if every one is of that `kind`."""
    if set(map(type, parts)) != {msgspec.Raw}:
        return None
    try:
        return list(map(msgspec.json.Decoder(kind).decode, parts))
    except (msgspec.DecodeError, UnicodeError):
        return None


def decode_table(parts: list[Any]) -> FloatArray | None:
    """Parts that `decode` has left as text, as one array; None unless they are rows of numbers."""
    table = None
    for at in range(0, len(parts), _PARTS_AT_ONCE):
        if (rows := decode_alike(parts[at : at + _PARTS_AT_ONCE], list[float])) is None:
            return None
        table = np.empty((len(parts), len(rows[0]))) if table is None else table
        if (block := float_table(rows, table.shape[1])) is None:
            return None
        table[at : at + len(rows)] = block
    return table


def float_table(rows: Sequence[Sequence[float]], width: int) -> FloatArray | None:
    """A view of rows of Python floats as `(N, width)`; None if one has another length.

    MessagePack gives each float nine bytes, and writes them several times as fast as numpy reads
    Python objects.
    """
    if set(map(len, rows)) - {width} or not width:
        return None
    packed, stride = msgspec.msgpack.encode(rows), len(msgspec.msgpack.encode([0.0] * width))
    first = len(packed) - stride * (len(rows) - 1) - 9 * width + 1 if rows else 0
    return np.ndarray((len(rows), width), ">f8", packed, first, (stride, 9))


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
