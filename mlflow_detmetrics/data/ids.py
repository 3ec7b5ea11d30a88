"""Image and class ids, which files write as numbers or as text."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from ..arrays import Array, IntArray
from ..arrays.threads import in_chunks

Id = int | str
IdColumn = Sequence[Any] | Array

UNKNOWN = -1
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,30}")
_LARGEST_TABLE = 1 << 24


def as_id(value: Any) -> Id:
    """One spelling for `7`, `7.0` and `"7"`. `"007"` is a name and stays text."""
    if type(value) is int:
        return value
    if isinstance(value, str):
        return int(value) if _WHOLE_NUMBER.fullmatch(value) else str(value)
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return int(value)
    return str(value)


def id_order(value: Id) -> tuple[bool, Id]:
    """Sort key: numbers by value, then text."""
    return isinstance(value, str), value


def distinct_ids(column: IdColumn) -> list[Id]:
    """The ids that occur in `column`, in order."""
    values = np.unique(column).tolist() if isinstance(column, np.ndarray) else set(column)
    return sorted(set(map(as_id, values)), key=id_order)


def id_column(ids: Sequence[Id], rows: Array) -> IdColumn:
    """The id of each of `rows`: as an array where they are numbers, which joins far faster."""
    if all(isinstance(key, int) and abs(key) < 2**63 for key in ids):
        return np.array(ids, np.int64).take(rows)
    return np.array(ids, object).take(rows).tolist()


class IdIndex:
    """Turns a column of ids into positions, without a Python call per row."""

    def __init__(self, positions: Iterable[tuple[Id, int]]) -> None:
        self._positions = dict(positions)

    def known(self) -> dict[Id, int]:
        return {key: at for key, at in self._positions.items() if at != UNKNOWN}

    def get(self, value: Any) -> int:
        """The position of one id, or `UNKNOWN`."""
        return self._positions.get(as_id(value), UNKNOWN)

    def find(self, column: IdColumn) -> IntArray:
        """The position of each id, or `UNKNOWN`. `(N,)` -> `(N,)`."""
        if isinstance(column, np.ndarray):
            if column.dtype.kind in "iuf" and self._table is not None:
                return self._look_up(column, self._table)
            values, rows = np.unique(column, return_inverse=True)
            return self.find(values.tolist()).take(rows)
        found = map(self._spellings.get, column, repeat(UNKNOWN))
        return np.fromiter(found, np.int64, len(column))

    @cached_property
    def _spellings(self) -> dict[Id, int]:
        return self._positions | {str(key): at for key, at in self._positions.items()}

    @cached_property
    def _table(self) -> IntArray | None:
        """Position + 1 by id, with a last slot for ids past the end. None for large ids."""
        numbers = {key: at for key, at in self._positions.items() if isinstance(key, int)}
        if not numbers or min(numbers) < 0 or max(numbers) > _LARGEST_TABLE:
            return None
        table = np.zeros(max(numbers) + 2, np.int64)  # Untouched pages of zeros cost nothing.
        table[list(numbers)] = np.array(list(numbers.values())) + 1
        return table

    @staticmethod
    def _look_up(column: Array, table: IntArray) -> IntArray:
        positions = np.empty(len(column), np.int64)

        def fill(rows: slice) -> None:
            ids = np.ascontiguousarray(column[rows])
            with np.errstate(invalid="ignore"):
                whole = ids.astype(np.int64)
            found = table.take(whole, mode="clip")
            found *= (whole == ids) & (whole >= 0)
            np.subtract(found, 1, out=positions[rows])

        in_chunks(fill, len(column))
        return positions
