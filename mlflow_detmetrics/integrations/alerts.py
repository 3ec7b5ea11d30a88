"""A training's warnings. Each is given once, however many evaluations meet its cause."""

import logging
import traceback
from collections.abc import Hashable

from ..errors import InputError
from ..shapes import ShapeKind
from ..tracking.client.address import without_credentials

_logger = logging.getLogger(__name__)


class Alerts:
    def __init__(self, framework: str) -> None:
        self._framework, self._said = framework, set[Hashable]()

    def say(self, message: str) -> None:
        _logger.warning("mlflow-detmetrics, in %s: %s", self._framework, message)

    def once(self, message: str, topic: Hashable = None) -> None:
        if (topic := topic or message) not in self._said:
            self._said.add(topic)
            self.say(message)

    def lost(self, error: Exception, shape: ShapeKind | None) -> None:
        """Say that `error` costs an evaluation, or only its shapes of one kind."""
        loss = f"'s {shape.plural} are" if shape and not shape.scores_the_box else " is"
        cause = str(error) if isinstance(error, InputError) else repr(error)
        # One fault has other words in each batch, but is raised at one place.
        *_, (frame, line) = traceback.walk_tb(error.__traceback__)
        message = f"{without_credentials(cause, '')} That evaluation{loss} not logged."
        self.once(message, (frame.f_code, line, loss))
