"""Runs a command with `autolog` on in its Python processes, through `site/sitecustomize.py`."""

import json
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...errors import InputError, quote
from ...gate.definition import Gate
from ..autolog import Attachment
from ..options import AutologOptions
from ..witness import saw_evaluation

VARIABLE = "MLFLOW_DETMETRICS_AUTOLOG"
_PASSED_ON = "SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"


def launch(command: Sequence[str], options: Mapping[str, Any]) -> int:
    """Return its exit status as a shell would. `options` are JSON, with a dict for `register`."""
    _read(options)  # So that a mistake is refused before anything runs.
    paths = str(Path(__file__).with_name("site")), os.environ.get("PYTHONPATH")
    more = {VARIABLE: json.dumps(options), "PYTHONPATH": os.pathsep.join(filter(None, paths))}
    try:
        child = subprocess.Popen(command, env=os.environ | more, close_fds=False)
    except OSError as error:
        raise InputError(f"{quote(command[0])} cannot be run: {error.strerror}.") from None

    def pass_on(number: int, _frame: object) -> None:
        if number not in _from_the_keyboard():
            child.send_signal(number)

    numbers = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
    before = {number: signal.signal(number, pass_on) for number in numbers}
    status = child.wait()
    for number, handler in before.items():
        signal.signal(number, handler)
    return status if status >= 0 else 128 - status


def attach_as_launched() -> None:
    """The script's own `autolog` wins, whether it comes before or after."""
    if os.environ.get("GROUP_RANK", "0") != "0":  # Another of torchrun's nodes does the logging.
        saw_evaluation()
    if VARIABLE in os.environ and not Attachment.was_chosen:
        Attachment(_read(json.loads(os.environ[VARIABLE]))).attach()


def _read(options: Mapping[str, Any]) -> AutologOptions:
    gate = options.get("register")
    return AutologOptions(**{**options, "register": gate and Gate(**gate)})


def _from_the_keyboard() -> tuple[int, ...]:
    """A terminal sends these to the command itself, which must not get them twice."""
    if os.name == "nt":
        return (signal.SIGINT,)
    with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        if os.tcgetpgrp(terminal.fileno()) == os.getpgrp():
            return signal.SIGINT, signal.SIGQUIT
    return ()
