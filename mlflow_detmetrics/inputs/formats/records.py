"""Turns records into columns.

Half a million Python objects do not fit in any cache. So they are taken a block at a time, and
everything is done to a block, down to freeing it, before the next is touched.
"""

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from operator import iadd, itemgetter
from typing import Any

import msgspec
import numpy as np

from ...arrays import Array, FloatArray
from ...arrays.packing import MISFITS, packed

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


def uniform_columns(rows: Sequence[Any], packers: Mapping[str, Packer]) -> dict[str, Any] | None:
    """The same, straight from dicts. None if their keys differ, or if a packer raises."""
    parts: dict[str, list[Any]] = {key: [] for key in rows[0]}
    fields = [(itemgetter(key), packers.get(key, _unless_absent), parts[key]) for key in parts]
    try:
        for at in range(0, len(rows), _BLOCK):
            if set(map(len, block := rows[at : at + _BLOCK])) != {len(fields)}:
                return None
            for get, pack, column in fields:
                column.append(pack(list(map(get, block))))
    except (*MISFITS, LookupError, ValueError, RuntimeError):
        return None
    return {name: _joined(column) for name, column in parts.items()}


def integers(values: Sequence[Any]) -> Array | Sequence[Any]:
    """An array; or `values`, where one is text, a float, or too large."""
    try:
        return packed(values, "q")
    except struct.error:
        return values


def floats(values: Sequence[float | None]) -> FloatArray:
    """NaN for None."""
    try:
        return packed(values)
    except struct.error:
        return np.fromiter(values, np.float64, len(values))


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
