import json

import pytest

import mlflow_detmetrics as dm
from tests.support.reference import assert_equals_pycocotools, close_to
from tests.support.scenes import found_exactly


def load(path):
    return json.loads(path.read_bytes())


def renumbered(predictions, truth):
    """The rows of a predictions data set, under the truth's ids for the same names."""

    def ids(table, name):
        by_name = {entry[name]: entry["id"] for entry in truth[table]}
        return {entry["id"]: by_name.get(entry[name]) for entry in predictions[table]}

    images, classes = ids("images", "file_name"), ids("categories", "name")
    return [
        row | {"image_id": images[row["image_id"]], "category_id": classes[row["category_id"]]}
        for row in predictions["annotations"]
    ]


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("coco-keypoints", "predictions.json"),
        ("coco-val2014-100", "predictions-bbox.json"),
        ("coco-val2017-50-detr", "predictions-320.json"),
        ("coco-val2017-50-detr", "predictions-800.json"),
        ("labelme-maskrcnn", "predictions.json"),
        ("toy-cats", "predictions.json"),
        ("voc100-multiformat", "predictions.json"),
    ],
)
def test_boxes_equal_the_recorded_values_and_pycocotools(shared_data, name, file):
    folder = shared_data / name
    result = dm.evaluate(folder / "truth.json", folder / file)

    expected = load(folder / "expected.json")
    assert list(result.summary.values()) == close_to(expected.get(file, expected)["bbox"])
    truth, predictions = load(folder / "truth.json"), load(folder / file)
    rows = renumbered(predictions, truth) if isinstance(predictions, dict) else predictions
    assert_equals_pycocotools(result, truth, rows)


def test_a_truth_with_other_ids_gives_the_same_score(shared_data):
    folder = shared_data / "voc100-multiformat"
    result = dm.evaluate(folder / "truth-v2.json", folder / "predictions.json")
    assert list(result.summary.values()) == close_to(load(folder / "expected.json")["bbox"])


def test_the_truth_as_predictions_is_perfect(shared_data):
    truth = load(shared_data / "chess-roboflow" / "truth.json")
    predictions = found_exactly(truth["annotations"], score=1)
    result = dm.evaluate(truth, predictions)

    assert result.summary["mAP"] == close_to(1)
    assert result.per_class["pieces"]["AP"] is None
    assert_equals_pycocotools(result, truth, predictions)
    assert dm.crosscheck(result) <= 1e-12
