"""Says so when `autolog` was on and saw no evaluation, in this process or in any that it started.

Whoever is first names a file in the environment, and an evaluation anywhere creates it.
"""

import atexit
import logging
import os
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

from ..tracking.exiting import status_at_exit

VARIABLE = "MLFLOW_DETMETRICS_WITNESS"
NOTHING_SEEN = (
    "mlflow-detmetrics: autolog was on, but saw no evaluation, and so logged nothing. Check that "
    "the job validates, in Ultralytics, Lightning, Transformers, MMDetection's CocoMetric, "
    "detectron2's COCOEvaluator or a CocoEvaluator. In any other loop, use dm.Recorder."
)

_RANKS = "RANK", "SLURM_PROCID", "NODE_RANK"  # The most exact comes first.
_logger = logging.getLogger(__name__)


class Witness:
    """The one that has set the variable. A process that inherits it leaves the word to that one."""

    def __init__(self) -> None:
        self._file = Path(tempfile.gettempdir(), f"mlflow-detmetrics-{uuid.uuid4().hex}")
        self._process = os.getpid()
        os.environ[VARIABLE] = str(self._file)
        atexit.register(self._at_exit)

    def dismiss(self) -> bool:
        """Return whether to say that nothing was seen. Some jobs evaluate on rank 0 alone."""
        atexit.unregister(self._at_exit)
        os.environ.pop(VARIABLE, None)
        has_seen = self._file.exists()
        self._file.unlink(missing_ok=True)
        rank = next((os.environ[name] for name in _RANKS if name in os.environ), "0")
        return not has_seen and rank == "0"

    def _at_exit(self) -> None:
        if os.getpid() == self._process and self.dismiss() and status_at_exit() == "FINISHED":
            _logger.warning(NOTHING_SEEN)


def saw_evaluation() -> None:
    with suppress(KeyError, OSError):
        Path(os.environ[VARIABLE]).touch()
