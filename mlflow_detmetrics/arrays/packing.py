"""Python's numbers as arrays. `struct` reads them several times as fast as numpy does."""

import struct
from collections.abc import Sequence
from itertools import starmap
from typing import Any

import numpy as np

from . import Array

# What `struct` raises for a row of another length, or for anything but numbers.
MISFITS = struct.error, TypeError, OverflowError
_NUMBERS_AT_ONCE = 8192  # So that their bytes stay in cache.


def packed(values: Sequence[Any], code: str = "d") -> Array:
    """`(N,)`. The `code` is `d` for floats, and `q` for integers."""
    return np.frombuffer(struct.Struct(f"{len(values)}{code}").pack(*values), code)


def packed_rows(rows: Sequence[Any], width: int, code: str = "d") -> Array:
    """`(N, width)`."""
    pack, table = struct.Struct(f"{width}{code}").pack, np.empty((len(rows), width), code)
    cells, step = table.reshape(-1), _NUMBERS_AT_ONCE // width + 1
    for at in range(0, len(rows), step):
        block = b"".join(starmap(pack, rows[at : at + step]))
        cells[at * width : (at + step) * width] = np.frombuffer(block, code)
    return table
