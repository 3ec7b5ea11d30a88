"""What `detmetrics_analyze` plugins add to a run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True)
class Findings:
    """Things to log, by name. Names go under the evaluation's prefix, and are made valid.

    Attributes:
        scalars: One number per evaluation. `/` in a name makes sections; a tuple of parts, such
            as `("AP", class_name)`, keeps each part whole. None and NaN are not logged.
        series: Numbers that are logged with their own position as the step. A chart can hold
            only one such line per run, so they are taken from the final call alone.
        tables: Rows, each a dict. A run keeps the latest version.
        figures: Functions that draw. In training they run on another thread, and are skipped when
            evaluations come faster than they can be drawn.
        pages: Functions that return an HTML page, for the artifact root. They run like `figures`.
    """

    scalars: Mapping[Any, float | None] = field(default_factory=dict)
    series: Mapping[str, Sequence[float]] = field(default_factory=dict)
    tables: Mapping[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)
    figures: Mapping[str, Callable[[], Figure]] = field(default_factory=dict)
    pages: Mapping[str, Callable[[], str]] = field(default_factory=dict)
