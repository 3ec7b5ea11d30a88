"""Small results to log, and what a run then holds."""

import os
import re
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import mlflow
from click.testing import CliRunner
from PIL import Image

import mlflow_detmetrics as dm
from mlflow_detmetrics.cli import main
from mlflow_detmetrics.hooks import manager
from tests.support.scenes import a_truth, an_object, found_exactly

_ROOT = Path(__file__).resolve().parents[2]


def a_result(found=2, *, images=4, **options):
    """One cat in each image, of which `found` are detected: mAP rises with `found`."""
    objects = [an_object(image=image) for image in range(images)]
    truth = a_truth(objects, classes={1: "cat"})
    return dm.evaluate(truth, found_exactly(objects[:found]), **options)


def a_result_with_classes(names):
    classes = dict(enumerate(names, 1))
    objects = [an_object(image=key, category=key) for key in classes]
    return dm.evaluate(a_truth(objects, classes=classes), found_exactly(objects))


def new_run(client):
    return client.create_run(os.environ["MLFLOW_EXPERIMENT_ID"]).info.run_id


def only_run(client):
    (run,) = client.search_runs([os.environ["MLFLOW_EXPERIMENT_ID"]])
    return run


def history(client, run_id, key="val/mAP"):
    return sorted((point.step, point.value) for point in client.get_metric_history(run_id, key))


def steps(client, run_id, key="val/mAP"):
    return [step for step, _ in history(client, run_id, key)]


def artifacts(client, run_id, folder=None):
    return {Path(each.path).name for each in client.list_artifacts(run_id, folder)}


def picture_steps(client, run_id, picture="val_pr_curves"):
    names = artifacts(client, run_id, "images")
    found = (re.fullmatch(rf"{picture}\+step\+(\d+)\+.*\.png", name) for name in names)
    return sorted(int(match[1]) for match in found if match)


def caption_of(run_id, picture):
    """The line above a logged picture, which is also its description."""
    uri = f"{mlflow.get_run(run_id).info.artifact_uri}/{picture}"
    with Image.open(mlflow.artifacts.download_artifacts(uri, dst_path="downloads")) as image:
        return image.info["Description"]


def sync(*options):
    return CliRunner().invoke(main, ["sync", *options], catch_exceptions=False)


@contextmanager
def plugin(name, **hooks):
    """A plugin with hooks such as `analyze` and `check`, for the length of the block."""
    functions = {f"detmetrics_{hook}": dm.hookimpl(function) for hook, function in hooks.items()}
    manager().register(SimpleNamespace(**functions), name)
    try:
        yield
    finally:
        manager().unregister(name=name)


def warnings_in(caplog):
    return [each.getMessage() for each in caplog.records if each.name.startswith(dm.__name__)]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)


def start_script(code):
    """A user's script in a process of its own, with `dm` and `a_result` imported."""
    imports = "import mlflow_detmetrics as dm; from tests.tracking.runs import a_result\n"
    return subprocess.Popen(
        [sys.executable, "-u", "-c", imports + textwrap.dedent(code)],
        env={**os.environ, "PYTHONPATH": str(_ROOT), "MLFLOW_LOGGING_LEVEL": "WARNING"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
