"""The manual's plugin, installed beside a framework that it fits."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integrations.registry import download, judged, versions
from tests.tracking.runs import history, only_run

MANUAL = (Path(__file__).resolve().parents[2] / "docs" / "plugins.md").read_text("utf-8")
(PLUGIN,) = re.findall(r'```python title="my_plugin.py"\n(.*?)```', MANUAL, re.S)

# As the manual of release 0.1.0 showed it.
RELEASED_PLUGIN = """
import mlflow_detmetrics as dm

@dm.hookimpl
def detmetrics_attach(attachment):
    def validate(original, engine, loader):
        recorder = attachment.recorder("my framework")
        recorder.class_names = engine.classes
        for predictions, targets in original(engine, loader):
            recorder.update("val", predictions, targets)
            yield predictions, targets
        recorder.end_evaluation(step=engine.epoch)

    attachment.when_imported(
        "my_framework", lambda module: attachment.wrap(module.Engine, "validate", validate)
    )
"""

FRAMEWORK = """
from pathlib import Path

class Engine:
    classes, best_path = ["cat"], None

    def __init__(self, *found_by_epoch):
        self.found_by_epoch = found_by_epoch

    def validate(self, loader):
        for at in loader:
            target = {"boxes": [[10, 10, 50, 50]], "labels": [0], "image_id": at}
            nothing = {"boxes": [], "labels": [], "scores": []}
            is_found = at < self.found_by_epoch[self.epoch]
            yield [{**target, "scores": [0.9]} if is_found else nothing], [target]

    def fit(self, callbacks=()):
        for self.epoch, found in enumerate(self.found_by_epoch):
            for batch in self.validate(range(4)):
                for each in callbacks:
                    each.on_validation_batch(self, *batch)
            for each in callbacks:
                each.on_validation_end(self)
            if found == max(self.found_by_epoch[: self.epoch + 1]):
                self.best_path = Path("best.txt")
                self.best_path.write_text(f"the weights of epoch {self.epoch}")
                for each in callbacks:
                    each.on_save_best(self)
"""


def train(plugin, options, found_by_epoch):
    (package := Path("my_plugin-1.dist-info")).mkdir()
    (package / "METADATA").write_text("Name: my-plugin\nVersion: 1")
    (package / "entry_points.txt").write_text("[mlflow_detmetrics]\nmine = my_plugin")
    Path("my_plugin.py").write_text(plugin)
    Path("my_framework.py").write_text(FRAMEWORK)
    script = f"""
import mlflow_detmetrics as dm
dm.autolog({options})
import my_framework
my_framework.Engine(*{found_by_epoch}).fit()
"""
    command = [sys.executable, "-c", script]
    return subprocess.run(command, capture_output=True, text=True)


GATE = 'register=dm.Gate("pets", at_least={"AP/cat": 0.7}, alias="champion")'


def test_the_best_checkpoint_becomes_the_champion(store):
    done = train(PLUGIN, GATE, [1, 3, 2])
    assert done.returncode == 0, done.stderr

    run = only_run(store).info
    values = [value for _, value in history(store, run.run_id)]
    assert (run.status, values) == ("FINISHED", pytest.approx([26 / 101, 76 / 101, 51 / 101]))
    assert judged(store) == (1, pytest.approx(76 / 101))
    assert (download(store) / "best.txt").read_text() == "the weights of epoch 1"
    assert store.get_model_version_by_alias("pets", "champion").run_id == run.run_id


def test_a_training_that_raises_fails_its_run_and_registers_nothing(store):
    done = train(PLUGIN, GATE, [4, None])
    assert "TypeError" in done.stderr
    assert (only_run(store).info.status, versions(store)) == ("FAILED", [])


def test_the_plugin_of_the_first_release_still_logs(store):
    done = train(RELEASED_PLUGIN, "", [1, 4])
    assert done.returncode == 0, done.stderr
    points = history(store, only_run(store).info.run_id, "val/AP/cat")
    assert points == [(0, pytest.approx(26 / 101)), (1, pytest.approx(1))]
