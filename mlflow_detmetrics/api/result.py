"""What `evaluate` returns."""

from typing import NamedTuple

from ..analysis.doctor import diagnose
from ..data.predictions import Predictions
from ..data.truth import Truth
from ..engine.evaluation import Evaluation
from ..engine.protocol import Protocol
from ..report.tables import result_tables


class Source(NamedTuple):
    """Where a loaded result was logged."""

    run_id: str
    run_name: str
    prefix: str
    step: int

    def __str__(self) -> str:
        return f"Run {self.run_name} ({self.run_id[:8]}), {self.prefix}, step {self.step}"


class Result(Evaluation):
    """An evaluation that shows itself: as a table in a terminal, as HTML in a notebook.

    Attributes:
        source: The run and step of a result that `load` returned.
        is_replica: Rank 0 has computed the same result, and is the one to log it.
    """

    source: Source | None = None
    is_replica = False

    def __init__(self, truth: Truth, predictions: Predictions, protocol: Protocol) -> None:
        super().__init__(truth, predictions, protocol)
        self.notes += diagnose(self)

    def __repr__(self) -> str:
        return f"<Result: mAP {self.summary['mAP']}, {len(self.truth.images):,} images>"

    def __str__(self) -> str:
        from ..report.text import as_text

        return as_text(result_tables(self), self.notes)

    def _repr_html_(self) -> str:
        from ..report.text import as_html

        return as_html(result_tables(self), self.notes)
