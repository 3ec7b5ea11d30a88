"""Columns of whole numbers as short text. `templates/script/data.js` unpacks them."""

import zlib
from base64 import b64encode

import numpy as np

from ...arrays import Array

_LARGEST = 2**30


def packed(column: Array) -> str:
    """The sign goes last, and all first bytes come first, so that unused ones compress away."""
    numbers = np.rint(column, dtype=np.float64).clip(-_LARGEST, _LARGEST - 1).astype("<i4")
    planes = ((numbers << 1) ^ (numbers >> 31)).view(np.uint8).reshape(-1, 4).T
    return b64encode(zlib.compress(planes.tobytes(), 1)).decode()


def packed_columns(**columns: Array) -> dict[str, str]:
    return {name: packed(column) for name, column in columns.items()}
