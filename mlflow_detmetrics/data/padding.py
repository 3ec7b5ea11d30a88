"""Rows that are there only to give all images of a batch the same number."""

from collections.abc import Collection

import numpy as np

from ..errors import counted
from .ids import Id
from .rows import Rows


def without_padding_rows(rows: Rows, classes: Collection[Id]) -> tuple[Rows, list[str]]:
    """The other rows, and a note.

    Padding has a negative label that is none of the listed `classes`. Or it has no score above 0,
    and a box of four equal numbers that are not above 0.
    """
    labels, scores = rows.columns["labels"], rows.columns.get("scores")
    is_padding = labels < 0
    if is_padding.any():
        is_padding &= ~np.isin(labels, [key for key in classes if isinstance(key, int)])
    unscored = np.arange(len(labels)) if scores is None else np.flatnonzero(scores <= 0)
    boxes = rows.columns["boxes"][unscored]
    is_blank = (boxes == boxes[:, :1]).all(axis=1) & (boxes[:, 0] <= 0)
    is_padding[unscored[is_blank & ~rows.columns["boxless"][unscored]]] = True
    if not is_padding.any():
        return rows, []
    side = "targets" if scores is None else "predictions"
    note = (
        f"Left out {counted(int(is_padding.sum()), 'padding row')} of the {side}, with a negative "
        "label or a blank box."
    )
    return rows.without(is_padding), [note]
