import copy
import json
import subprocess
import sys

import numpy as np
import pytest

import mlflow_detmetrics as dm
from tests.support.scenes import a_detection, a_truth, an_object, as_array, seeded_scene

TRUTH = a_truth([an_object()])

CSV_PLUGIN = """
import numpy as np
import mlflow_detmetrics as dm

@dm.hookimpl
def detmetrics_read(source, request):
    if not request.is_for("csv", recognised=str(source).endswith(".csv")):
        return None
    rows = np.loadtxt(source, delimiter=",", ndmin=2)
    return dm.Annotations(
        origin=source.name, image_ids=rows[:, 0], class_ids=rows[:, 1], scores=rows[:, 2],
        boxes=rows[:, 3:], box_format="xyxy",
        locate=lambda row: f"{source.name}, line {row + 1}",
    )
"""


def run_python(code, folder):
    """The output of `code` in a fresh interpreter, in a `folder` that holds `truth.json`."""
    (folder / "truth.json").write_text(json.dumps(TRUTH))
    command = [sys.executable, "-c", f"import sys, mlflow_detmetrics as dm\n{code}"]
    finished = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.splitlines()


def test_scoring_imports_no_heavy_library(tmp_path):
    code = f"""
result = dm.evaluate("truth.json", {[a_detection()]})
dm.operating_point(result), str(result), result._repr_html_()
print(sorted({{"mlflow", "matplotlib", "torch"}} & set(sys.modules)))
"""
    assert run_python(code, tmp_path) == ["[]"]


def test_an_installed_plugin_adds_a_format(tmp_path):
    (tmp_path / "csv_boxes.py").write_text(CSV_PLUGIN)
    metadata = tmp_path / "csv_boxes-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: csv-boxes\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[mlflow_detmetrics]\ncsv = csv_boxes\n")
    (tmp_path / "good.csv").write_text("1,1,0.9,10,10,50,50\n")
    (tmp_path / "bad.txt").write_text("1,1,0.9,10,10,50,50\n1,1,nan,10,10,50,50\n")
    code = """
print(dm.evaluate("truth.json", "good.csv").summary["mAP"])
try:
    dm.read_predictions("bad.txt", "truth.json", format="csv")
except dm.InputError as error:
    print(error)
"""
    score, refusal = run_python(code, tmp_path)
    assert score == "1.0"
    assert refusal.startswith("bad.txt, line 2 (image 1): the score is nan")


def test_loaded_inputs_are_not_changed():
    scene = seeded_scene()
    before = copy.deepcopy(scene)
    dm.operating_point(dm.evaluate(*scene))
    assert scene == before


@pytest.mark.parametrize("order", ["C", "F"])
def test_an_array_is_neither_changed_nor_kept(order):
    truth, predictions = seeded_scene()
    predictions.sort(key=lambda row: row["image_id"])  # Rows in order need no copy to sort them.
    rows = np.array(as_array(predictions), order=order)
    read = dm.read_predictions(rows, truth)
    expected = dm.evaluate(truth, read).summary
    np.testing.assert_array_equal(rows, as_array(predictions))

    rows[:] = 0
    assert dm.evaluate(truth, read).summary == expected


def test_values_are_plain_python():
    result = dm.evaluate(TRUTH, [a_detection()])
    assert {type(value) for value in result.summary.values()} == {float, type(None)}
    assert json.loads(json.dumps(result.per_class)) == {
        "class 1": {"AP": 1, "AP_50": 1, "AP_75": 1, "AR": 1, "objects": 1, "detections": 1}
    }


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(dm.InputError, match=r"absent\.json cannot be read: No such file"):
        dm.read_truth(tmp_path / "absent.json")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (None, {}, "of type NoneType, cannot be read"),
        (TRUTH, {"format": "kitti"}, "cannot be read in the format 'kitti'"),
        (TRUTH, {"box_format": "ltrb"}, "box_format is 'ltrb'; use one of xywh, xyxy, cxcywh"),
    ],
)
def test_unknown_formats_are_refused(source, options, message):
    with pytest.raises(dm.InputError, match=message):
        dm.read_truth(source, **options)


def test_predictions_belong_to_the_truth_they_were_read_for():
    predictions = dm.read_predictions([a_detection()], TRUTH)
    with pytest.raises(dm.InputError, match="Call read_predictions again"):
        dm.evaluate(a_truth([an_object(image=2)]), predictions)
    with pytest.raises(dm.InputError, match="changed places"):
        dm.evaluate(predictions, TRUTH)
