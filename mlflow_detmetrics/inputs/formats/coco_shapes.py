"""The masks and keypoints of COCO's rows. A file's stay text until they are scored."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, count
from types import GenericAlias
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw

from ...arrays.packing import packed_rows
from ...errors import InputError
from ...shapes.mask.column import Texts
from ...shapes.mask.segmentations import Compressed
from ...shapes.pose.column import MOST_POINTS
from .coco_schema import RunLengths
from .records import integers

_PARTS_AT_ONCE = 128  # So that their millions of numbers never exist as Python objects at once.
_PLACEHOLDERS: tuple[object, ...] = [], Raw(b"[]"), Raw(b"null")
_UNREADABLE = msgspec.DecodeError, UnicodeError, RecursionError


def deferred_masks(parts: list[Any], origin: str) -> Callable[[], Iterable[Any]] | None:
    return None if are_absent(parts) else partial(_masks, parts, origin)


def deferred_keypoints(parts: list[Any], origin: str) -> Callable[[], Iterable[Any]] | None:
    return None if are_absent(parts) else partial(_keypoints, parts, origin)


def decoded_rows(parts: list[Any], origin: str) -> list[Any]:
    return list(_rows(parts, origin)) if _are_text(parts) else parts


def _masks(parts: list[Any], origin: str) -> Iterable[Any]:
    """One column if all are compressed; else the rows, whatever they hold."""
    if not _are_text(parts):
        return parts
    sizes = []

    def texts(block: list[RunLengths]) -> list[str]:
        sizes.append(integers([side for mask in block for side in mask.size]))
        return [mask.counts for mask in block]

    try:
        counts = Texts.of(map(texts, _decoded(parts, RunLengths)))
    except _UNREADABLE:
        return _rows(parts, origin)
    return Compressed(counts, np.concatenate(sizes).reshape(-1, 2))


def _keypoints(parts: list[Any], origin: str) -> Iterable[Any]:
    """One array; or, where the rows are uneven, the rows, so that the odd one can be named."""
    if not _are_text(parts):
        return parts
    try:
        (first,) = next(_decoded(parts[:1], list[float]))
        width = 3 * min(max(len(first) // 3, 1), MOST_POINTS)
        pose = GenericAlias(tuple, (float,) * width)
        table = np.empty((len(parts), width))
        for at, block in zip(count(0, _PARTS_AT_ONCE), _decoded(parts, pose)):
            table[at : at + len(block)] = packed_rows(block, width)
    except _UNREADABLE:
        return _rows(parts, origin)
    return table.reshape(len(parts), -1, 3)


def _rows(parts: list[Any], origin: str) -> Iterator[Any]:
    try:
        yield from chain.from_iterable(_decoded(parts, Any))
    except _UNREADABLE as error:
        raise InputError(f"{origin} has a shape that cannot be read: {error}.") from None


def _decoded(parts: list[Raw | None], kind: Any) -> Iterator[list[Any]]:
    decoder = msgspec.json.Decoder(list[kind])
    for at in range(0, len(parts), _PARTS_AT_ONCE):
        yield decoder.decode(msgspec.json.encode(parts[at : at + _PARTS_AT_ONCE]))


def _are_text(parts: list[Any]) -> bool:
    return Raw in set(map(type, parts))


def are_absent(parts: list[Any]) -> bool:
    """Many exporters write `[]` or `null` for the kinds of shape that they do not have."""
    given = (part for part in parts if part is not None)
    return all(isinstance(part, list | Raw) and part in _PLACEHOLDERS for part in given)
