"""What logging costs the server, and how costs grow at ten times the usual size."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

import mlflow
import numpy as np
from timing import Figure, versus
from workloads import SHAPES, make

import mlflow_detmetrics as dm
from mlflow_detmetrics.tracking.pending import _LATER_STRIDE, _STEPS_ALL_IN_SLIDER
from tests.support.server import Server, gateway

EPOCHS, LONG_RUN = 9, 300
LOG_MANY_CLASSES = """
import dataclasses, pathlib, re, sys, mlflow_detmetrics as dm
from workloads import SHAPES, make
shape = dataclasses.replace(SHAPES["coco"], classes=12_000, images=int(sys.argv[1]))
workload = make(shape, int(sys.argv[2]))
dm.log(dm.evaluate(workload.truth, workload.rows))
dm.finish()
print(re.search("VmHWM:(.*)kB", pathlib.Path("/proc/self/status").read_text())[1])
"""


def server(seed):
    """A model that improves in every second epoch, logged as `autolog` logs it."""
    workloads = [
        make(SHAPES["coco"], seed, detector_seed=at, noise=2 - at // 2 * 0.1 + at % 2 * 0.3)
        for at in range(EPOCHS)
    ]
    truth = dm.read_truth(workloads[0].truth)
    results = [dm.evaluate(truth, each.rows) for each in workloads]
    for synchronous in (False, True):
        requests, sent, growth, stored = _traffic(results, synchronous=synchronous)
        how = "An epoch of `coco`" + ", with `synchronous=True`" * synchronous
        yield Figure(how, f"{requests:.1f} requests, {sent / 1e6:.1f} MB sent")
    shown = _STEPS_ALL_IN_SLIDER + (LONG_RUN - _STEPS_ALL_IN_SLIDER) // _LATER_STRIDE
    total = (stored + growth * (shown - EPOCHS)) / 1e6
    yield Figure(f"Stored by {LONG_RUN} such epochs, reckoned from {EPOCHS}", f"{total:.0f} MB")


def _traffic(results, *, synchronous):
    """The means after three epochs, which set the run up; and the run's size at its end."""
    seen, marks = [], []
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder)) as real,
        gateway(real, verdict=lambda it: seen.append((it.command, it.path, len(it.body)))) as uri,
        mock.patch.dict(os.environ, MLFLOW_DETMETRICS_SPOOL=f"{folder}/spool"),
    ):
        mlflow.set_tracking_uri(uri)
        with mlflow.start_run():
            for step, result in enumerate(results):
                # A new server is slow, and the first three must not spill into the others.
                dm.log(result, step=step, synchronous=synchronous or step < 3)
                time.sleep(0 if synchronous else 5)  # Training.
                pictures = _size(folder, "images/*")
                marks.append((len(seen), sum(size for *_, size in seen), pictures))
            dm.finish()
        return *np.subtract(marks[-1], marks[2]) / (EPOCHS - 3), _size(folder, "*.*")


def _size(folder, pattern):
    return sum(each.stat().st_size for each in Path(folder, "mlartifacts").rglob(pattern))


def growth(seed):
    def comparison(images):
        shape = replace(SHAPES["coco"], images=images)
        pair = make(shape, seed), make(shape, seed, detector_seed=1, noise=0.9)
        truth = dm.read_truth(pair[0].truth)
        results = [dm.evaluate(truth, each.rows) for each in pair]
        return lambda: dm.compare(*results, resamples=200)

    work = "`compare`, 200 resamples of `coco-x10`"
    yield versus(work, comparison(50_000), {"`coco`": comparison(5000)}, 1, False)
    for images in (500, 5000):
        work = f"A process that logs 12,000 classes on {images:,} images"
        yield Figure(work, f"{_peak_kilobytes(images, seed) * 1024 / 1e6:,.0f} MB at its peak")


def _peak_kilobytes(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        variables = {"PYTHONPATH": str(Path(__file__).parent), "MLFLOW_DETMETRICS_SPOOL": folder}
        variables["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlflow.db"
        command = [sys.executable, "-c", LOG_MANY_CLASSES, *map(str, arguments)]
        options = {"cwd": folder, "env": os.environ | variables, "stderr": subprocess.DEVNULL}
        return int(subprocess.check_output(command, **options))
