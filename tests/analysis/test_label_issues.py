import json

import numpy as np
import pytest
from hypothesis import given, settings

import mlflow_detmetrics as dm
from tests.support import planted
from tests.support.scenes import a_detection, a_truth, an_object, found_exactly, scenes

PETS = {1: "cat", 2: "dog"}


@pytest.mark.parametrize("score", [0.9, 4.0])
def test_each_kind_is_found_once_with_what_the_model_says(score):
    objects = [an_object([20, 20, 40, 40], image=at, category=1 + at % 2) for at in range(200)]
    found = found_exactly(objects, score)
    found += [a_detection([22, 20, 40, 40], image=at, score=score * 0.9) for at in (2, 8)]
    found.append(a_detection([20, 20, 40, 40], image=4, category=2, score=0.001 - 9 * (score > 1)))
    objects[2]["bbox"], objects[4]["category_id"] = [40, 30, 40, 40], 2
    del objects[6]
    issues = dm.label_issues(dm.evaluate(a_truth(objects, images=range(200), classes=PETS), found))
    columns = ["image_id", "kind", "true_class", "predicted_class", "score", "x"]
    assert sorted(issues[columns].to_numpy().tolist()) == [
        [2, "wrong box", "cat", "cat", score, 20],
        [4, "wrong class", "dog", "cat", score, 20],
        [6, "missing", None, "cat", score, 20],
    ]
    assert (issues["suspicion"] > 0.5).all()


@settings(max_examples=50)
@given(scenes())
def test_suspicions_fall_within_0_and_1(scene):
    suspicion = dm.label_issues(dm.evaluate(*scene))["suspicion"]
    assert suspicion.is_monotonic_decreasing
    assert suspicion.between(0, 1).all()


@pytest.mark.parametrize(
    ("folder", "file"),
    [
        ("coco-val2017-50-detr", "predictions-800.json"),
        ("coco-val2017-50-detr", "predictions-320.json"),
        ("voc100-multiformat", "predictions.json"),
        ("labelme-maskrcnn", "predictions.json"),
    ],
)
def test_planted_errors_rank_higher_than_by_score_alone(shared_data, folder, file):
    truth, found = (
        json.loads((shared_data / folder / n).read_text()) for n in ("truth.json", file)
    )
    rankings, precisions = (planted.by_suspicion, planted.by_surest_unmatched), []
    for seed in range(1000, 1100):
        spoilt_truth, spoilt = planted.planted(truth, seed)
        result = dm.evaluate(spoilt_truth, found)
        precisions.append([planted.average_precision(each, result, spoilt) for each in rankings])
    ours, by_score = np.mean(precisions, axis=0)
    print(f"{ours:.3f} against {by_score:.3f}")
    assert ours > by_score
