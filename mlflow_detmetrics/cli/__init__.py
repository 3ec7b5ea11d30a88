"""The command line. Each command parses, calls the public API, and prints."""

import atexit
import gc
import logging
import os
from typing import Any

import click

from .. import __version__
from ..errors import CrosscheckError, InputError, TrackingError
from .compare import compare
from .demo import demo
from .eval import evaluate_files
from .output import say
from .register import register
from .report import report
from .run import run
from .sync import sync

_EXIT_STATUS = {CrosscheckError: 1, InputError: 2, TrackingError: 3}


class _Commands(click.Group):
    """Turns each of our errors into one plain message and its exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (CrosscheckError, InputError, TrackingError) as error:
            say(f"Error: {error}")
            ctx.exit(next(code for kind, code in _EXIT_STATUS.items() if isinstance(error, kind)))


@click.group(
    cls=_Commands,
    commands=[demo, run, evaluate_files, compare, report, register, sync],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__)
def main() -> None:
    """Object-detection metrics for MLflow.

    Exit status: 0 done; 1 a gate or cross-check failed; 2 bad input; 3 MLflow could not be reached
    or refused.
    """
    # MLflow's progress lines and retry warnings would bury the one message that matters.
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    logging.disable(logging.INFO)
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    # Else the garbage collector spends a second on MLflow's modules, and another at exit.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
