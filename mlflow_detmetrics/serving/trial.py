"""Tries a model in a process of its own, which has none of this one's modules or state."""

import logging
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import msgspec

from ..display import printable
from ..tracking.client.address import without_credentials
from .answers import LOWEST_THRESHOLD, names_in

TIME_LIMIT = 600

_SCRIPT = Path(__file__).with_name("trial_script.py")
# Unlike `python FILE`, this does not put the script's folder on the path.
_RUN = "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
_OF_A_RANK = re.compile(r"(LOCAL_|NODE_|GROUP_)?(RANK|WORLD_SIZE)")
_logger = logging.getLogger(__name__)


class UnloadableError(Exception):
    """The model does not load, or does not answer. The message may be stored."""


class Trial(msgspec.Struct):
    """What the model has shown.

    Attributes:
        error: Why it does not load.
        answers: For each image, its row or else the error.
        class_names, input_size, shapes: What the loaded weights say of themselves.
        imported: The files of the modules that it has needed besides MLflow's.
    """

    error: str = ""
    answers: list[dict[str, Any] | str] = []
    class_names: dict[int, str] = {}
    input_size: Any = None
    shapes: list[str] = []
    imported: list[str] = []

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [row for row in self.answers if not isinstance(row, str)]

    @property
    def names_served(self) -> dict[int, str]:
        return self.class_names | {k: n for row in self.rows for k, n in names_in(row).items()}


def try_model(
    folder: Path, images: Sequence[Path], optional: Sequence[Path], *, on_cpu: bool = False
) -> Trial:
    """It must answer for the `images`, and is also shown the `optional` ones."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        report, log = Path(scratch, "report.json"), Path(scratch, "output.txt")
        arguments = _SCRIPT, folder.absolute(), report, LOWEST_THRESHOLD, *images, *optional
        trial = Trial(_run(list(map(str, arguments)), log, _environment(on_cpu=on_cpu)))
        if report.exists():
            trial = msgspec.json.decode(report.read_bytes(), type=Trial)
        errors = (each for each in trial.answers[: len(images)] if isinstance(each, str))
        if not (error := trial.error or next(errors, "")):
            return trial
        if output := without_credentials(log.read_text(errors="replace"), "")[-3000:].strip():
            lines = "\n".join(map(printable, output.splitlines()))
            _logger.warning("mlflow-detmetrics: in its trial, the model printed this.\n%s", lines)
    fault = "does not load" if trial.error else "loads, but fails on an image"
    cure = " Install it, or add it to code_paths (--code-path)." * ("ModuleNotFound" in error)
    raise UnloadableError(f"The model {fault}. {_without_folders(error)}.{cure}")


def _run(arguments: list[str], log: Path, environment: dict[str, str]) -> str:
    """Return how the process has ended."""
    with log.open("wb") as output:
        try:
            status = subprocess.call(
                [sys.executable, "-B", "-c", _RUN, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=log.parent,
                env=environment,
                timeout=TIME_LIMIT,
            )
        except subprocess.TimeoutExpired:
            return f"Its trial was stopped after {TIME_LIMIT} s"
    return f"Its process ended with status {status}"


def _without_folders(error: str) -> str:
    """Up to its first path or link. Nothing tells where one ends, since folders can have spaces."""
    words = without_credentials(error, "").split()
    kept = list(takewhile(lambda word: not {*"/\\"} & {*word}, words))
    return " ".join(kept)[:400].rstrip(".:,") + " (see the warning)" * (len(kept) < len(words))


def _environment(*, on_cpu: bool) -> dict[str, str]:
    """A folder of mere code on the path would hide that the model lacks that code."""
    environment = {key: text for key, text in os.environ.items() if not _OF_A_RANK.fullmatch(key)}
    folders = map(Path, filter(None, environment.get("PYTHONPATH", "").split(os.pathsep)))
    installed = [str(each.absolute()) for each in folders if any(each.glob("*.dist-info"))]
    environment |= {"PYTHONPATH": os.pathsep.join(installed), "YOLO_AUTOINSTALL": "false"}
    return environment | ({"CUDA_VISIBLE_DEVICES": ""} if on_cpu else {})
