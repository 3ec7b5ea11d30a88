import json
from pathlib import Path

import pytest

import mlflow_detmetrics as dm
from tests.support.reference import close_to
from tests.support.scenes import as_array

CASES = sorted(path.parent for path in Path(__file__).parents[1].glob("cases/*/expected.json"))
NOT_ARRAYS = {"score-missing", "text-image-ids"}
# A training loop repairs unsound boxes, and its dicts have other keys than a file's rows.
NOT_BATCHES = {"nan-box", "negative-width", "score-missing", "mask-missing"}
KEYS = {
    "boxes": "bbox",
    "labels": "category_id",
    "scores": "score",
    "masks": "segmentation",
    "keypoints": "keypoints",
}


def expectation(case):
    return json.loads((case / "expected.json").read_bytes())


def read(case):
    return [json.loads((case / name).read_bytes()) for name in ("truth.json", "predictions.json")]


def files(case, **options):
    return dm.evaluate(case / "truth.json", case / "predictions.json", **options)


def loaded(case, **options):
    return dm.evaluate(*read(case), **options)


def array(case, **options):
    truth, predictions = read(case)
    return dm.evaluate(truth, as_array(predictions), **options)


def batches(case, **options):
    truth, predictions = read(case)
    evaluator = dm.Evaluator(truth, box_format="xywh", **options)
    images = [row["image_id"] for row in predictions] or [truth["images"][0]["id"]]
    for image in dict.fromkeys(images):
        rows = [row for row in predictions if row["image_id"] == image]
        columns = {key: [row[f] for row in rows] for key, f in KEYS.items() if has(rows, f)}
        evaluator.update([columns | {"image_id": image}])
    return evaluator.compute()


def has(rows, field):
    return all(field in row for row in rows)


def applies(way_in, case):
    if way_in is array:
        return case.name not in NOT_ARRAYS and "iou_type" not in expectation(case)["options"]
    return way_in is not batches or case.name not in NOT_BATCHES


@pytest.mark.parametrize(
    ("case", "way_in"),
    [
        pytest.param(case, way_in, id=f"{case.name}-{way_in.__name__}")
        for case in CASES
        for way_in in (files, loaded, array, batches)
        if applies(way_in, case)
    ],
)
def test_case(case, way_in):
    expected = expectation(case)
    if "refused" in expected:
        with pytest.raises(dm.InputError) as refusal:
            way_in(case, **expected["options"])
        for text in expected["refused"]:
            assert text.lower() in str(refusal.value).lower()
        return

    result = way_in(case, **expected["options"])
    assert {key: result.summary[key] for key in expected["summary"]} == close_to(
        expected["summary"]
    )
    assert expected.get("note", "") in " ".join(result.notes)
    assert dm.crosscheck(result) <= 1e-12
