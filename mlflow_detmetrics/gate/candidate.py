"""What every step of a registration works on."""

from typing import NamedTuple

from mlflow.entities import Run

from ..scoring.result import Result, Source
from .definition import Gate
from .registry import RegisteredModel


class Candidate(NamedTuple):
    """A `result` from `run`, which is before `gate` to become a version of `registered`."""

    gate: Gate
    result: Result
    source: Source
    run: Run
    registered: RegisteredModel
