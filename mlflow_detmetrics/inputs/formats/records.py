"""Turns records into columns.

Half a million Python objects do not fit in any cache. So they are taken a block at a time, and
everything is done to a block, down to freeing it, before the next is touched.
"""

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import starmap
from operator import iadd
from typing import Any

import msgspec
import numpy as np

from ...arrays import Array, FloatArray

Packer = Callable[[Sequence[Any]], Array | Sequence[Any]]

_BLOCK = 512


def to_columns(
    records: list[Any], kind: type[msgspec.Struct], packers: Mapping[str, Packer]
) -> dict[str, Any]:
    """Each field as an array where its packer makes one, or else a list. Empties `records`.

    A field that has no packer, and is None in all records, is an empty list.
    """
    fields = {name: packers.get(name, _unless_absent) for name in kind.__struct_fields__}
    parts = {name: [pack(())] for name, pack in fields.items()}
    for block in _drain(records):
        cells: list[Any] = reduce(iadd, map(msgspec.structs.astuple, block), [])
        for at, (name, pack) in enumerate(fields.items()):
            parts[name].append(pack(cells[at :: len(fields)]))
    return {name: _joined(column) for name, column in parts.items()}


def integers(values: Sequence[Any]) -> Array | Sequence[Any]:
    """An array; or `values`, where one is text, a float, or too large."""
    try:
        return np.frombuffer(struct.Struct(f"{len(values)}q").pack(*values), np.int64)
    except struct.error:
        return values


def floats(values: Sequence[float | None]) -> FloatArray:
    """NaN for None."""
    try:
        return np.frombuffer(struct.Struct(f"{len(values)}d").pack(*values))
    except struct.error:
        return np.fromiter(values, np.float64, len(values))


def float_table(rows: Iterable[Sequence[float]], width: int) -> FloatArray:
    """`(N, width)`. `struct` reads Python's floats several times as fast as numpy does."""
    packed = b"".join(starmap(struct.Struct(f"{width}d").pack, rows))
    return np.frombuffer(packed).reshape(-1, width)


def _unless_absent(values: Sequence[Any]) -> Sequence[Any]:
    """A range stands for as many Nones."""
    with suppress(ValueError, RuntimeError):  # An array or a tensor has no one answer to ==.
        if not values or (values[0] is None and values.count(None) == len(values)):
            return range(len(values))
    return values


def _drain(records: list[Any]) -> Iterator[list[Any]]:
    records.reverse()
    while records:
        block = records[: -_BLOCK - 1 : -1]
        del records[-_BLOCK:]
        yield block


def _joined(parts: list[Any]) -> Array | list[Any]:
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    column: list[Any] = []
    for part in () if all(isinstance(part, range) for part in parts) else parts:
        part = [None] * len(part) if isinstance(part, range) else part
        column += part.tolist() if isinstance(part, np.ndarray) else part
    return column
