"""The evaluation that a framework has under way, for an evaluator that is used inside it."""

from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from .recorder import Recorder


class Host:
    """The `current` one lasts until it is closed. `stage` is its split, such as `val`."""

    current: ClassVar["Host | None"] = None

    def __init__(self, recorder: "Recorder", stage: str) -> None:
        self._recorder, self.stage = recorder, stage
        Host.current = self

    def adopt(self, guest: "Recorder") -> None:
        if self is Host.current:
            self._recorder.adopt(guest)

    @classmethod
    def close(cls) -> None:
        cls.current = None
