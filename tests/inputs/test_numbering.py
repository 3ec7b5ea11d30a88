import numpy as np
import pytest

import mlflow_detmetrics as dm
from tests.support.reference import as_coco
from tests.support.scenes import a_detection, found_exactly, seeded_scene

COCO_IDS = sorted(set(range(1, 91)) - {12, 26, 29, 30, 45, 66, 68, 69, 71, 83})


def renumbered(predictions, ids):
    return [row | {"category_id": ids[row["category_id"]]} for row in predictions]


@pytest.mark.parametrize(
    ("truth_ids", "model_ids"),
    [
        ([1, 2, 3], [0, 1, 2]),
        ([0, 1, 2], [1, 2, 3]),
        ([1], [0]),
        (COCO_IDS, range(80)),
        (COCO_IDS, range(1, 81)),
        (range(80), COCO_IDS),
        (range(1, 81), COCO_IDS),
    ],
)
def test_shifted_ids_are_refused_and_class_map_cures_them(truth_ids, model_ids):
    truth, predictions = seeded_scene(classes=truth_ids)
    shifted = renumbered(predictions, dict(zip(truth_ids, model_ids, strict=True)))
    with pytest.raises(dm.InputError, match=rf"class_map=\{{{model_ids[0]}: {truth_ids[0]}\b"):
        dm.evaluate(truth, shifted)

    class_map = dict(zip(model_ids, truth_ids, strict=True))
    cured = dm.read_predictions(shifted, truth, class_map=class_map)
    assert dm.evaluate(truth, cured).summary == dm.evaluate(truth, predictions).summary


def test_shifted_ids_are_refused_under_a_copy_of_the_truths_classes():
    truth, predictions = seeded_scene()
    coco = as_coco(truth)
    with pytest.raises(dm.InputError, match="one lower than the truth's"):
        dm.evaluate(coco, coco.loadRes(renumbered(predictions, {1: 0, 2: 1, 3: 2})))


def test_a_model_with_more_classes_is_scored_with_a_note():
    truth, predictions = seeded_scene()
    result = dm.evaluate(truth, [*predictions, a_detection(category=0), a_detection(category=4)])
    assert result.summary == dm.evaluate(truth, predictions).summary
    assert result.notes == [
        "Left out 2 detections of 2 classes that the truth does not list: 0, 4."
    ]


@pytest.mark.parametrize("classes", [1, 2, 20])
@pytest.mark.parametrize("objects", [3, 10, 200])
def test_an_untrained_model_is_never_refused(classes, objects):
    for seed in range(10):
        random = np.random.default_rng(seed)
        truth, _ = seeded_scene(
            seed, images=3, classes=range(1, classes + 1), objects=objects, detections=0
        )
        rows = random.uniform(
            [1, 0, 0, 4, 4, 0, 0], [4, 400, 400, 160, 160, 1, classes + 1], (300, 7)
        )
        rows[:, [0, 6]] = np.floor(rows[:, [0, 6]])
        assert "does not list: 0." in dm.evaluate(truth, rows).notes[0]


def test_good_boxes_with_random_classes_are_not_refused():
    truth, _ = seeded_scene()
    random = np.random.default_rng(0)
    rows = [
        row | {"category_id": random.integers(4)} for row in found_exactly(truth["annotations"])
    ]
    assert "does not list: 0." in dm.evaluate(truth, rows).notes[0]
