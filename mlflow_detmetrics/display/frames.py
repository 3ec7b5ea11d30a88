"""Analyses as pandas frames, which is also how a notebook shows them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

if TYPE_CHECKING:
    from pandas import DataFrame


class Tabular(Protocol):
    def to_frame(self) -> "DataFrame": ...


def frame_of(columns: Mapping[str, Any]) -> "DataFrame":
    """Text stays Python's own: pandas' string type refuses some file names."""
    import pandas as pd

    def series(values: Any) -> Any:
        is_list = not isinstance(values, np.ndarray)
        if is_list and all(isinstance(each, int | float | None) for each in values):
            return pd.Series([np.nan if each is None else each for each in values])
        return pd.Series(values, dtype=object if is_list else values.dtype)

    return pd.DataFrame({name: series(values) for name, values in columns.items()})


def frame_of_rows(rows: Iterable[Mapping[str, Any]], columns: Sequence[str] = ()) -> "DataFrame":
    """The `columns` are those of the first row, unless they are named."""
    rows = list(rows)
    names = columns or (list(rows[0]) if rows else [])
    return frame_of({name: [row[name] for row in rows] for name in names})


def frame_by_key(key: str, rows: Mapping[Any, Mapping[str, Any]]) -> "DataFrame":
    """The mapping's keys make the first column."""
    return frame_of_rows({key: name, **row} for name, row in rows.items())


def table_html(analysis: Tabular, caption: str = "") -> str:
    """For `_repr_html_`. MathJax would take a name between dollar signs for a formula."""
    from html import escape

    table = analysis.to_frame().to_html(
        index=False, max_rows=60, na_rep="-", float_format="{:.4g}".format, border=0
    )
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(caption)}</p>{table}</div>'
