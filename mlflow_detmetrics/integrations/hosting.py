"""The evaluation that a framework has under way, for an evaluator that is used inside it."""

from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .recorder import Recorder


class Host(NamedTuple):
    """`stage` is its split, such as `val`."""

    recorder: "Recorder"
    stage: str


current_host: ContextVar[Host | None] = ContextVar("host", default=None)
