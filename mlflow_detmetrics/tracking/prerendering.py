"""Draws a command's pictures and report in a second process, while the first imports MLflow.

Each of the two is seconds of pure Python, which threads cannot overlap. This only saves time: what
the second process does not deliver is drawn in the usual way.
"""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import entry_points
from multiprocessing import get_context
from multiprocessing.connection import Connection, Pipe

from ..hooks import GROUP, each_call
from ..report.review import Review
from ..scoring.result import Result
from .findings import Findings
from .options import LogOptions

Prerendered = Callable[[], Mapping[str, bytes]]  # Waits for the pictures and pages, by name.

_LONGEST_WAIT = 120


def prerender(result: Result, options: LogOptions) -> Prerendered:
    # Only a fork shares the result, and only Linux forks safely. Plugins expect to be called once.
    if sys.platform != "linux" or "mlflow" in sys.modules or entry_points(group=GROUP):
        return dict
    receiver, sender = Pipe(duplex=False)
    with sender, suppress(OSError):
        work = partial(_render, result, options, receiver, sender)
        get_context("fork").Process(target=work, daemon=True).start()
    return cache(partial(_received, receiver))


def _render(result: Result, options: LogOptions, receiver: Connection, sender: Connection) -> None:
    receiver.close()  # So that sending fails, and does not wait, if the first process is killed.
    with suppress(Exception, KeyboardInterrupt):  # The first process meets the same, and says so.
        from ..report.plots.canvas import to_png

        photos, files = options.photos_to_embed(result), dict[str, bytes]()
        review = Review(result, options.score_threshold, photos, names_images=options.evidence)
        given = {"result": result, "point": review.point, "final": True, "review": review}
        for _, analyze in each_call("detmetrics_analyze", **given):
            found = analyze() or Findings()
            files |= {name: to_png(draw()) for name, draw in found.figures.items()}
            files |= {name: page().encode(errors="replace") for name, page in found.pages.items()}
        sender.send(files)


def _received(receiver: Connection) -> Mapping[str, bytes]:
    with receiver, suppress(EOFError, OSError):
        if receiver.poll(_LONGEST_WAIT):
            return receiver.recv()
    return {}
