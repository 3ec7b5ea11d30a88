"""Rows that are there only to give all images of a batch the same number."""

from collections.abc import Collection

import numpy as np

from ...arrays import Array, BoolArray
from ...data import Id
from ...errors import counted
from .rows import Rows


def without_padding_rows(rows: Rows, classes: Collection[Id]) -> tuple[Rows, list[str]]:
    """The other rows, and a note.

    Padding has a negative label that is none of the listed `classes`. Or it has no score above 0,
    and a `blank` box.
    """
    labels, scores = rows.columns["labels"], rows.columns.get("scores")
    is_padding = labels < 0
    if is_padding.any():
        is_padding &= ~np.isin(labels, [key for key in classes if isinstance(key, int)])
    unscored = np.arange(len(labels)) if scores is None else np.flatnonzero(scores <= 0)
    is_blank = blank(rows.columns["boxes"][unscored]) & ~rows.columns["boxless"][unscored]
    for kind, stacked in rows.shapes.items():
        is_blank |= kind.blank(stacked[unscored])
    is_padding[unscored[is_blank]] = True
    if not is_padding.any():
        return rows, []
    side = "targets" if scores is None else "predictions"
    note = (
        f"Left out {counted(int(is_padding.sum()), 'padding row')} of the {side}, with a negative "
        "label or a blank box."
    )
    return rows.without(is_padding), [note]


def blank(boxes: Array) -> BoolArray:
    """Whether a box is all 0, or all -1 before any scaling. `(N, 4)` -> `(N,)`."""
    is_negative = (boxes[:, :2] < 0).all(axis=1) & (boxes[:, 2:] <= 0).all(axis=1)
    return np.logical_or(is_negative, ~boxes.any(axis=1))
