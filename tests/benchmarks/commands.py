"""Whole processes: start-up and the command line."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import versus
from workloads import SHAPES, make

PEER_SCRIPT = """
import sys, hotcoco
truth = hotcoco.COCO(sys.argv[1])
run = hotcoco.COCOeval(truth, truth.loadRes(sys.argv[2]), "bbox")
run.evaluate(), run.accumulate(), run.summarize()
"""
MLFLOW_SCRIPT = """
import mlflow
with mlflow.start_run():
    mlflow.log_metrics({f"metric_{at}": 0.5 for at in range(12)})
"""


def commands(seed):
    with tempfile.TemporaryDirectory() as folder:
        store = {"MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db"}
        environment = os.environ | store | {"MLFLOW_DETMETRICS_SPOOL": folder}

        def python(code, *arguments):
            command = [sys.executable, "-c", code, *map(str, arguments)]
            options = {"cwd": folder, "env": environment, "capture_output": True}
            return lambda: subprocess.run(command, check=True, **options)

        numpy = {"`import numpy`": python("import numpy")}
        yield versus(
            "Start-up: `import mlflow_detmetrics`", python("import mlflow_detmetrics"), numpy
        )
        ready = python("from mlflow_detmetrics import evaluate")
        yield versus("Start-up: the same, with `evaluate` loaded", ready, numpy)
        main = "from mlflow_detmetrics.cli import main; main()"
        for name in ("small", "coco"):
            files = make(SHAPES[name], seed).write(Path(folder))
            peer = {"a hotcoco script": python(PEER_SCRIPT, *files)}
            yield versus(
                f"`eval --no-log`, `{name}`", python(main, "eval", *files, "--no-log"), peer
            )
            alone = {"12 numbers by MLflow alone": python(MLFLOW_SCRIPT)}
            yield versus(f"`eval`, `{name}`, logged", python(main, "eval", *files), alone, rounds=3)
