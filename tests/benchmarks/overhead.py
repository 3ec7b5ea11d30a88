"""What `autolog` adds to a validation. The variables of `.ci/frameworks` must be set.

It is less than two runs differ by chance. So one run is sampled, to see whose code is at work.
"""

import inspect
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import Figure, duration

import mlflow_detmetrics as dm
from mlflow_detmetrics.integrations import wrapping

# The model, and the file and function that run one validation.
FRAMEWORKS = {
    "ultralytics": ("Ultralytics, YOLO11n", "trainer.py", "validate"),
    "torchvision": ("torchvision, R-CNN", "engine.py", "evaluate"),
    "lightning": ("Lightning, R-CNN", "training_epoch_loop.py", "on_advance_end"),
    "transformers": ("Transformers, DETR", "trainer.py", "evaluate"),
    "mmdetection": ("MMDetection, R-CNN", "loops.py", "run"),
    "detectron2": ("detectron2, R-CNN", "defaults.py", "test"),
}
OLDEST = "mmdetection", "detectron2"
INTERVAL = 0.002


class Sampler:
    """For each validation, the seconds in the framework's code and those in ours."""

    def __init__(self, file, function):
        self.validations, self._place, self._theirs = [], (file, function), set()
        self._last, self._validation = time.perf_counter(), None
        self._install, wrapping._install = wrapping._install, self._note_original
        signal.signal(signal.SIGALRM, self._sample)
        signal.setitimer(signal.ITIMER_REAL, INTERVAL)

    def _note_original(self, owner, method, wrapper):
        self._theirs.add(getattr(inspect.unwrap(getattr(owner, method)), "__code__", None))
        return self._install(owner, method, wrapper)

    def _sample(self, _, frame):
        seconds, is_ours, package = time.perf_counter() - self._last, None, dm.__path__[0]
        while frame:
            code = frame.f_code
            if is_ours is None and (code in self._theirs or code.co_filename.startswith(package)):
                is_ours = code not in self._theirs
            if code.co_name == self._place[1] and Path(code.co_filename).name == self._place[0]:
                if frame is not self._validation:
                    self._validation = frame
                    self.validations.append([0, 0])
                self.validations[-1][bool(is_ours)] += seconds
                break
            frame = frame.f_back
        self._last = time.perf_counter()
        signal.setitimer(signal.ITIMER_REAL, INTERVAL)


def overhead(_, frameworks=FRAMEWORKS):
    for name in frameworks:
        for masks in (False,) if name == "transformers" else (False, True):
            images, theirs, ours = _in_a_process(name, masks)
            work = f"`autolog` in {FRAMEWORKS[name][0]}{', with masks' * masks}"
            yield Figure(
                work,
                f"{duration(ours / images)} an image",
                f"the rest {duration(theirs / images)}",
                f"adds {ours / theirs:.1%}",
            )


def _in_a_process(name, masks):
    python = os.environ["OLDEST_FRAMEWORKS_PYTHON"] if name in OLDEST else sys.executable
    paths = [os.environ["TORCHVISION_REFERENCES"], os.environ.get("PYTHONPATH", "")]
    with tempfile.TemporaryDirectory() as folder:
        variables = {"PYTHONPATH": os.pathsep.join(paths), "MLFLOW_DETMETRICS_SPOOL": folder}
        variables |= {"MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db"}
        command = [python, Path(__file__).resolve(), name, *["masks"] * masks]
        options = {"cwd": folder, "env": os.environ | variables, "capture_output": True}
        done = subprocess.run(command, text=True, **options)
        assert not done.returncode, done.stderr[-3000:]
        return json.loads(Path(folder, "seconds.json").read_text())


if __name__ == "__main__":
    import mlflow
    import validations

    sampler = Sampler(*FRAMEWORKS[sys.argv[1]][1:])
    dm.autolog(iou_type="segm" if sys.argv[1:] == ["lightning", "masks"] else None)
    images = validations.main(*sys.argv[1:])
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    dm.finish()
    (run,) = mlflow.search_runs(search_all_experiments=True, output_format="list")
    assert ("val/segm/mAP" if sys.argv[2:] else "val/mAP") in run.data.metrics
    # The first validation also imports and warms up.
    later = np.mean(sampler.validations[1 : validations.EPOCHS], axis=0)
    Path("seconds.json").write_text(json.dumps([images, *later]))
