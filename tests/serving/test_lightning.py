"""The manual's Lightning example, from `autolog` to a server."""

import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import mlflow_detmetrics as dm
from tests.integrations.registry import judged, run_as_printed, versions
from tests.support.serving import scored_over_http

L = pytest.importorskip("lightning")
functional = pytest.importorskip("torchvision.transforms.functional")

EXAMPLES = Path(__file__).resolve().parents[2] / "docs" / "examples"


@pytest.fixture
def truth(store, monkeypatch):
    """That of the example's validation images, with their photos."""
    for name in ("train_lightning.py", "serve_lightning.py"):
        shutil.copy(EXAMPLES / name, name)
    monkeypatch.syspath_prepend(EXAMPLES)
    L.seed_everything(0)
    images, objects = [], []
    for at, (pixels, box, label) in enumerate(import_module("train_lightning").Rectangles(64)):
        functional.to_pil_image(pixels).save(f"{at}.png")
        images.append({"id": at, "file_name": f"{at}.png"})
        objects.append({"image_id": at, "category_id": int(label), "bbox": box.tolist()})
    classes = [{"id": 0, "name": "red"}, {"id": 1, "name": "green"}]
    coco = {"images": images, "categories": classes, "annotations": objects}
    return dm.read_truth(coco, photos=".", box_format="xyxy")


def train():
    done = subprocess.run([sys.executable, "serve_lightning.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_the_champion_serves_the_map_that_it_was_judged_by(store, truth):
    assert "The model loads as serve_lightning:load" in train()
    served = scored_over_http("models:/rectangles@champion", truth)
    assert served["mAP"] == pytest.approx(judged(store)[1], abs=0.01)


def test_after_a_failed_trial_the_printed_command_registers_the_mended_function(store, truth):
    script = Path("serve_lightning.py")
    script.write_text((right := script.read_text()).replace('"scores": scores', '"conf": scores'))
    printed = train()
    assert "The detector returns the keys ['boxes', 'conf', 'labels']" in printed
    assert versions(store) == []
    script.write_text(right)
    done = run_as_printed(
        "\n".join(printed[printed.index("has failed its trial") :].splitlines()[:2])
    )
    assert done.returncode == 0, done.stderr
    assert versions(store)[0].tags["detmetrics.flavor"] == "serve_lightning:load"
