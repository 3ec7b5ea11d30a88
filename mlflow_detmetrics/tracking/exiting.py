"""Tells whether a job is ending well, which decides the status of a run that we started."""

import sys
import threading
import traceback
from functools import cache, wraps
from typing import NoReturn

_exit_codes: list[object] = [None]


def status_now() -> str:
    """For a call of `finish`, which may be in a `finally` or `except` of a job that has crashed."""
    error = sys.exc_info()[1]
    if isinstance(error, SystemExit):
        return "FAILED" if error.code else "FINISHED"
    return "FINISHED" if isinstance(error, StopIteration | GeneratorExit | None) else "FAILED"


def status_at_exit() -> str:
    """For exit handlers, to which Python shows neither the exception nor the exit status."""
    has_crashed = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    # A child of `multiprocessing` catches its own exception, and calls the handlers itself.
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    codes = [f.f_locals.get("exitcode") for f in frames if f.f_code.co_name == "_bootstrap"]
    return "FAILED" if has_crashed or _exit_codes[0] or any(codes) else "FINISHED"


def watch_exit() -> None:
    """Notice a later `sys.exit(1)`, with which launchers such as Hydra end a job that crashed."""
    _exit_codes[0] = None
    _wrap_exit()


@cache
def _wrap_exit() -> None:
    original = sys.exit

    @wraps(original)
    def exit(status: str | int | None = None, /) -> NoReturn:
        if threading.current_thread() is threading.main_thread():
            _exit_codes[0] = status
        original(status)

    sys.exit = exit
