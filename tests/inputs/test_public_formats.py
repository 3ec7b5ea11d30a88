"""The listed values of the public sets that come in several formats."""

import json

import pytest
from click.testing import CliRunner

import mlflow_detmetrics as dm
from mlflow_detmetrics.cli import main
from tests.support.label_files import write

VOC100_PREDICTIONS = ["predictions.json", "predictions-abs-xywh", "predictions-abs-xyxy"]


@pytest.fixture(scope="module")
def voc100(shared_data):
    return shared_data / "voc100-multiformat"


@pytest.fixture(scope="module")
def truths(voc100, tmp_path_factory):
    read = {
        name: dm.read_truth(voc100 / name) for name in ("truth.json", "truth-v2.json", "truth-voc")
    }
    blanks = {image.name: (image.width, image.height) for image in read["truth-voc"].images}
    photos = write(tmp_path_factory.mktemp("photos"), blanks)
    return read | {"truth-yolo": dm.read_truth(voc100 / "truth-yolo", photos=photos)}


def predictions(folder, name, truth):
    options = {} if name.endswith(".json") else {"box_format": name.rpartition("-")[2]}
    if options and "classname" not in name:
        options["class_map"] = folder / "voc.names"
    return dm.read_predictions(folder / name, truth, **options)


def voc_values(truth, found, iou=0.5):
    results = (dm.evaluate(truth, found, protocol=p, iou_thresholds=iou) for p in ("voc", "voc07"))
    return [result.summary["mAP"] for result in results]


@pytest.mark.parametrize("form", VOC100_PREDICTIONS)
@pytest.mark.parametrize("name", ["truth.json", "truth-v2.json", "truth-voc", "truth-yolo"])
def test_voc100(voc100, truths, name, form):
    truth = truths[name]
    found = predictions(voc100, form, truth)
    summary = dm.evaluate(truth, found).summary
    expected = 0.3469256509358702 if name == "truth-yolo" else 0.3469581862666092
    assert summary["mAP"] == pytest.approx(expected, abs=1e-12)
    assert summary["mAP_50"] == pytest.approx(0.6100296805315172, abs=1e-12)
    by_voc_rules = [0.613875, 0.607511] if name == "truth-voc" else [0.610913, 0.598969]
    assert voc_values(truth, found) == pytest.approx(by_voc_rules, abs=5e-7)


def test_voc100_relative_predictions(voc100, truths):
    truth = truths["truth-voc"]
    result = dm.evaluate(truth, predictions(voc100, "predictions-rel-cxcywh", truth))
    assert result.summary["mAP"] == pytest.approx(0.3469581862666092, abs=1e-12)
    assert "fractions of each image's size" in result.notes[0]


@pytest.mark.parametrize("format", [None, "yolo"])
def test_a_leading_score_never_passes_for_yolo(voc100, truths, format):
    with pytest.raises(dm.InputError, match=r"scores seem to come first.*box_format"):
        dm.read_predictions(voc100 / "predictions-rel-cxcywh", truths["truth-yolo"], format=format)


def test_every_format_has_one_fingerprint(truths):
    assert len({truth.fingerprint for truth in truths.values()}) == 1
    assert truths["truth-voc"].difficult.sum() == 38


def test_yolo_labels_need_photos(voc100):
    with pytest.raises(dm.InputError, match=r"100 label files.*Pass `photos`"):
        dm.read_truth(voc100 / "truth-yolo")


def test_numbered_predictions_need_names(voc100, truths):
    with pytest.raises(dm.InputError, match=r"numbers its classes.*`class_map`"):
        dm.read_predictions(voc100 / "predictions-abs-xywh", truths["truth-voc"], box_format="xywh")


def test_names_in_another_order_are_noticed(voc100, truths):
    folder, truth = voc100 / "predictions-abs-xywh", truths["truth-yolo"]
    assert "in another order" in dm.read_predictions(folder, truth, box_format="xywh").notes[0]


def test_voc_7_images(shared_data):
    folder = shared_data / "voc-7-images"
    truth = dm.read_truth(folder / "truth", box_format="xywh")
    found = dm.read_predictions(folder / "predictions", truth, box_format="xywh")
    expected = [0.24568668046928915, 0.26839826839826836]
    assert voc_values(truth, found, 0.3) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", ["truth.json", "truth-voc"])
@pytest.mark.parametrize(
    "form",
    ["predictions.json"]
    + [
        f"predictions-{k}-{layout}"
        for k in ("classid", "classname")
        for layout in ("abs-xywh", "abs-xyxy", "rel-cxcywh")
    ],
)
def test_toy_cats(shared_data, name, form):
    folder = shared_data / "toy-cats"
    truth = dm.read_truth(folder / name)
    found = predictions(folder, form, truth)
    summary = dm.evaluate(truth, found).summary
    assert voc_values(truth, found) == pytest.approx([0.8958, 0.8864], abs=5e-5)
    assert summary["mAP_50"] == pytest.approx(0.8902640264026401, abs=1e-12)
    if "rel" in form:
        assert voc_values(truth, found, 0.75)[0] == pytest.approx(0.5833, abs=5e-5)
        assert summary["mAP"] == pytest.approx(0.6056624233851955, abs=1e-12)
    else:
        assert voc_values(truth, found, 0.75) == pytest.approx([0.5097, 0.4924], abs=5e-5)
        assert summary["mAP"] == pytest.approx(0.5979231494578029, abs=1e-12)


@pytest.mark.parametrize(
    ("folder", "arguments", "expected"),
    [
        ("voc-7-images", "truth predictions --box-format xywh --iou-thresholds 0.3", 0.245687),
        (
            "voc100-multiformat",
            "truth-voc predictions-abs-xywh --box-format xywh --class-names voc.names",
            0.613875,
        ),
        (
            "voc100-multiformat",
            "truth.json predictions-abs-xyxy --box-format xyxy --class-map voc.names",
            0.610913,
        ),
    ],
)
def test_the_command_line(shared_data, monkeypatch, folder, arguments, expected):
    monkeypatch.chdir(shared_data / folder)
    command = ["eval", *arguments.split(), "--protocol", "voc", "--no-log", "--json"]
    outcome = CliRunner().invoke(main, command, catch_exceptions=False)
    assert json.loads(outcome.stdout)["summary"]["mAP"] == pytest.approx(expected, abs=5e-7)
