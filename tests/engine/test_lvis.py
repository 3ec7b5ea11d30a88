import copy
import json

import numpy as np
import pytest

import mlflow_detmetrics as dm
from tests.support.reference import as_rle, close_to
from tests.support.scenes import a_detection, a_truth, an_object, seeded_scene
from tests.tracking.registry import a_run

KEYS = {
    "mAP": "AP", "mAP_50": "AP50", "mAP_75": "AP75",
    "mAP_small": "APs", "mAP_medium": "APm", "mAP_large": "APl",
    "mAP_rare": "APr", "mAP_common": "APc", "mAP_frequent": "APf",
    "mAR_300": "AR@300", "mAR_small": "ARs@300", "mAR_medium": "ARm@300", "mAR_large": "ARl@300",
}  # fmt: skip


@pytest.fixture
def reference(monkeypatch, tmp_path):
    """The summary of the `lvis` package, under our keys."""
    lvis = pytest.importorskip("lvis", reason="the lvis package is not installed")
    monkeypatch.setattr(np, "float", float, raising=False)

    def summary(truth, predictions, iou_type):
        (path := tmp_path / "truth.json").write_text(json.dumps(truth))
        run = lvis.LVISEval(str(path), copy.deepcopy(predictions), iou_type)
        run.run()
        return {ours: None if (v := run.results[key]) == -1 else v for ours, key in KEYS.items()}

    return summary


def simulated_predictions(truth, iou_type):
    """Shifted objects under their own, absent, partly labelled and arbitrary classes."""
    random = np.random.default_rng(0)
    images, objects = {image["id"]: image for image in truth["images"]}, truth["annotations"]
    busy = [at for at, row in enumerate(objects) if row["image_id"] == objects[0]["image_id"]]

    def detect(row):
        image = images[row["image_id"]]
        others = [*image["neg_category_ids"], *image["not_exhaustive_category_ids"]]
        others.append(objects[random.integers(len(objects))]["category_id"])
        shift = random.normal(0, random.choice([0, 0.03, 0.1, 0.5])) * min(row["bbox"][2:])
        shape = {"bbox": np.add(row["bbox"], [shift, shift, 0, 0]).tolist()}
        if iou_type == "segm":
            parts = [np.add(part, shift).tolist() for part in row["segmentation"]]
            shape = {"segmentation": as_rle(parts, image["height"], image["width"])}
        category = row["category_id"] if random.random() < 0.7 else int(random.choice(others))
        score = round(random.random(), 2)
        return {"image_id": image["id"], "category_id": category, "score": score, **shape}

    chosen = np.append(random.integers(len(objects), size=2000), random.choice(busy, 400))
    return [detect(objects[at]) for at in random.permutation(chosen)]


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_simulated_predictions_equal_the_lvis_package(shared_data, reference, iou_type):
    path = shared_data / "lvis-val-100" / "truth.json"
    truth = json.loads(path.read_bytes())
    predictions = simulated_predictions(truth, iou_type)
    result = dm.evaluate(path, predictions, protocol="lvis", iou_type=iou_type)

    assert list(result.summary) == list(KEYS)
    assert result.summary == close_to(reference(truth, predictions, iou_type))
    assert all(0 < value < 1 for value in result.summary.values())
    assert "beyond the best 300 in an image" in " ".join(result.notes)


def federated(objects):
    truth = a_truth([{"id": at, "area": 1600} | row for at, row in enumerate(objects, 1)])
    for image in truth["images"]:
        image |= {"neg_category_ids": [], "not_exhaustive_category_ids": []}
    for category in truth["categories"]:
        category["frequency"] = "r"
    return truth


def test_whatever_has_no_area_takes_no_part(reference):
    far = 200, 200, 40, 40
    truth = federated([an_object(), an_object(far, area=0), an_object(image=2, area=0)])
    found = [a_detection(score=0.1), a_detection(far), a_detection(image=2), a_detection((0,) * 4)]
    assert dm.evaluate(truth, found, protocol="lvis").summary == close_to(
        reference(truth, found, "bbox")
    )


@pytest.mark.parametrize("seed", range(4))
def test_ignore_and_iscrowd_count_as_in_the_lvis_package(reference, store, seed):
    scene = seeded_scene(seed, images=4, objects=40, detections=200)
    flags = np.random.default_rng(seed).random((40, 2)) < 0.3
    objects = [
        row
        | {"ignore": int(ignore), "iscrowd": int(crowd), "area": row["bbox"][2] * row["bbox"][3]}
        for row, (ignore, crowd) in zip(scene.truth["annotations"], flags, strict=True)
    ]
    truth = federated(objects)
    result = dm.evaluate(truth, scene.predictions, protocol="lvis")
    assert result.summary == close_to(reference(truth, scene.predictions, "bbox"))
    assert dm.load(a_run(store, result)).summary == result.summary

    unflagged = federated([row | {"ignore": 0} for row in objects])
    with pytest.raises(dm.InputError, match="ignore flags"):
        dm.compare(result, dm.evaluate(unflagged, scene.predictions, protocol="lvis"))


def test_a_truth_without_the_lists_is_refused():
    with pytest.raises(dm.InputError, match="neg_category_ids"):
        dm.evaluate(a_truth([an_object()]), [a_detection()], protocol="lvis")
