"""The manual's training on rotated boxes, from its curves to the champion that serves."""

import csv
import json
from importlib.util import find_spec
from pathlib import Path

import pytest

import mlflow_detmetrics as dm
from tests.integrations.registry import judged
from tests.support.ultralytics_project import Project

EXAMPLE = Path(__file__).resolve().parents[2] / "docs" / "examples" / "train_rotated.py"
AFTERWARDS = """
import json, mlflow, pathlib, mlflow_detmetrics as dm
from ultralytics import YOLO

dm.autolog(embed_photos=True)
options = dict(imgsz=128, plots=False, rect=False, save_json=True, save_txt=True, save_conf=True)
YOLO("turned/weights/best.pt").val(data="bars/data.yaml", save_dir="saved", **options)
served = dm.evaluate_model("models:/bars@champion", "bars/data.yaml", iou_type="obb")
photo = pathlib.Path("bars/images/val/00.png").read_bytes()
(row,) = mlflow.pyfunc.load_model("models:/bars@champion").predict({"image": [photo]}).iloc
pathlib.Path("served.json").write_text(json.dumps([served.summary["mAP"], row.to_dict()]))
"""

pytestmark = pytest.mark.skipif(not find_spec("ultralytics"), reason="needs ultralytics")


@pytest.fixture(scope="module")
def project(tmp_path_factory, empty_database):
    project = Project(tmp_path_factory.mktemp("rotated"), empty_database)
    project.run(EXAMPLE, experiment="example")
    project.run("-c", AFTERWARDS, experiment="afterwards")
    return project


def test_each_epoch_is_logged_with_the_figure_of_ultralytics_exact_overlap(project):
    curve = project.curve("example", "val/obb/mAP")
    assert [step for step, _ in curve] == list(range(20))
    assert project.curve("example", "val/mAP") == []
    *_, last = csv.DictReader((project.folder / "turned/results.csv").read_text().splitlines())
    assert 0.1 < curve[-1][1] == pytest.approx(float(last["metrics/mAP50-95(B)"]), abs=2e-3)


@pytest.mark.parametrize("saved", ["predictions.json", "labels"])
def test_a_validation_equals_the_files_that_it_saves(project, saved):
    files = project.folder / "bars/data.yaml", project.folder / "saved" / saved
    ((_, logged),) = project.curve("afterwards", "val/obb/mAP")
    assert dm.evaluate(*files, iou_type="obb").summary["mAP"] == pytest.approx(logged, abs=5e-3)


def test_the_champion_serves_the_rotated_boxes_that_were_judged(project):
    mean_ap, row = json.loads((project.folder / "served.json").read_text())
    assert mean_ap == pytest.approx(judged(project.client)[1], abs=0.05)
    xs, ys = zip(*row["obb"][0], strict=True)
    assert (len(xs), row["boxes"][0]) == (4, [min(xs), min(ys), max(xs), max(ys)])
