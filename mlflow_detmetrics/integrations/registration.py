"""Takes the best checkpoint through the gate, when training has ended."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields

from ..analysis.gate import Gate
from ..api.result import Source
from ..errors import InputError, TrackingError
from ..tracking.address import public_uri, without_credentials
from ..tracking.registering import register_result
from ..tracking.store import connected
from .checkpoints import Evaluated


def register_checkpoint(
    gate: Gate, evaluation: Evaluated, path: str, leave_out: Sequence[str]
) -> str | None:
    """Print the decision. If none can be reached, return why, and how to try again."""
    entry, address = evaluation.entry, evaluation.logbook.courier.address
    try:
        if address.run_id is None or entry.step is None:
            raise TrackingError("The evaluation has not reached MLflow.")
        source = Source(
            address.run_id, address.run_name or address.run_id, entry.prefix, entry.step
        )
        with _without(leave_out, path) as model, connected(address.tracking_uri) as client:
            decision = register_result(client, gate, entry.result, source, model)
    except Exception as error:
        cause = str(error) if isinstance(error, InputError | TrackingError) else f"{error!r}."
        caveat = " (which cannot apply the gate's options)" if gate.options else ""
        return (
            f"Registration did not complete. {without_credentials(cause, address.tracking_uri)} "
            f"Once that is put right, with MLFLOW_TRACKING_URI={public_uri(address.tracking_uri)}, "
            f"run these{caveat}:\n  mlflow-detmetrics sync\n"
            f"  {_command(gate, address.run_id or 'RUN_ID', path, entry.step)}"
        )
    print(f"{decision}\n  The checkpoint is {public_uri(path)}.", file=sys.stderr)
    return None


@contextmanager
def _without(patterns: Sequence[str], path: str) -> Iterator[str]:
    """`path`, or a copy of that folder without the files that match."""
    if not patterns:
        yield path
        return
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(path, copy, ignore=shutil.ignore_patterns(*patterns), dirs_exist_ok=True)
        yield copy


def _command(gate: Gate, run_id: str, path: str, step: int | None) -> str:
    words = ["mlflow-detmetrics", "register", run_id, "--model", public_uri(path)]
    words += ["--step", str(step)]
    for field in fields(gate):
        option, value = f"--{field.name.replace('_', '-')}", getattr(gate, field.name)
        if field.name == "at_least":
            words += [word for key in value for word in (option, f"{key}={value[key]}")]
        elif field.name != "options" and value != field.default:
            words += [option] if value is True else [option, str(value)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
