import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask

import mlflow_detmetrics as dm
from tests.support.reference import close_to
from tests.support.scenes import a_detection, a_truth, an_object, scenes, seeded_scene


def point_of(calls, **options):
    """One image per (true class, predicted class) pair; None is the background."""
    pairs = list(enumerate(pair for pair, count in calls.items() for _ in range(count)))
    objects = [an_object(image=at, category=true) for at, (true, _) in pairs if true]
    found = [a_detection(image=at, category=said) for at, (_, said) in pairs if said]
    names = {name: name for pair in calls for name in pair if name}
    truth = a_truth(objects, images=range(len(pairs)), classes=names)
    return dm.operating_point(dm.evaluate(truth, found), **options)


def test_persons_and_cars():
    point = point_of(
        {("person", "person"): 47, ("person", "car"): 3, ("car", "car"): 42, ("car", "person"): 8}
    )
    counts = {"TP": 47, "FP": 8, "FN": 3, "TN": 42}
    rates = {"precision": 47 / 55, "recall": 0.94, "f_score": 94 / 105, "accuracy": 0.89}
    assert point.per_class["person"] == close_to(counts | rates)
    assert point.labels == ["car", "person", "background"]
    assert point.confusion_matrix.tolist() == [[42, 8, 0], [3, 47, 0], [0, 0, 0]]


def test_no_car_called_person():
    point = point_of({("person", "person"): 47, ("person", "car"): 3, ("car", "car"): 50})
    assert point.per_class["person"]["precision"] == 1


def test_persons_called_car():
    point = point_of({("person", "person"): 30, ("person", "car"): 20})
    assert point.per_class["person"]["recall"] == 0.6
    assert point.per_class["car"]["recall"] is None


def test_accuracy_hides_a_rare_class():
    point = point_of({("dog", "dog"): 99, ("cat", "dog"): 1})
    assert (point.accuracy, point.per_class["cat"]["recall"]) == (0.99, 0)


def test_six_detections_of_five_objects():
    point = point_of({("cat", "cat"): 3, (None, "cat"): 3, ("cat", None): 2}, beta=2)
    assert (point.precision, point.recall, point.f_score) == close_to((0.5, 0.6, 15 / 26))


def test_no_detections():
    point = point_of({("cat", None): 2})
    assert (point.score_threshold, point.precision, point.recall) == (None, None, 0)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("iou", 50),
        ("iou", 0),
        ("iou", [0.5, 0.75]),
        ("beta", 0),
        ("score_threshold", np.nan),
        ("score_threshold", "0.5"),
    ],
)
def test_refusals(option, value):
    with pytest.raises(dm.InputError, match=re.escape(f"{option} is {value!r}. Give")):
        point_of({("cat", "cat"): 1}, **{option: value})


def best_overlap(detection, objects, iou):
    """The object of the detection's image that it overlaps most, the last on a tie."""
    best, most = None, min(iou, 1 - 1e-10)
    for row in objects:
        if row["image_id"] == detection["image_id"]:
            overlap = mask.iou([detection["bbox"]], [row["bbox"]], [row["iscrowd"]])[0, 0]
            if overlap >= most:
                best, most = row, overlap
    return best


def looped_matrix(scene, iou, threshold):
    ids = sorted(entry["id"] for entry in scene.truth["categories"])
    matrix = np.zeros((len(ids) + 1, len(ids) + 1), int)
    objects = [row | {"id": at} for at, row in enumerate(scene.truth["annotations"])]
    free = [row for row in objects if not row["iscrowd"]]
    crowds = [row for row in objects if row["iscrowd"]]

    def count(*rows):
        matrix[tuple(ids.index(row["category_id"]) if row else -1 for row in rows)] += 1
        if rows[0]:
            free.remove(rows[0])

    def own(detection, rows):
        return [row for row in rows if row["category_id"] == detection["category_id"]]

    leftovers = []
    kept = [row for row in scene.predictions if row["score"] >= threshold]
    for detection in sorted(kept, key=lambda row: -row["score"]):
        if hit := best_overlap(detection, own(detection, free), iou):
            count(hit, detection)
        elif not best_overlap(detection, own(detection, crowds), iou):
            leftovers.append(detection)
    for detection in leftovers:
        others = [row for row in free if row["category_id"] != detection["category_id"]]
        count(best_overlap(detection, others, iou), detection)
    for row in free.copy():
        count(row, None)
    return matrix


def exact_f_score(matrix, beta):
    weight = Fraction(beta) ** 2
    hits, objects, kept = map(int, (matrix.trace(), matrix[:-1].sum(), matrix[:, :-1].sum()))
    return (1 + weight) * hits / (weight * objects + kept)


@settings(max_examples=250)
@given(scenes(), st.sampled_from([0.5, 0.1, 0.75, 1.0]), st.sampled_from([1, 0.5, 2]))
def test_every_threshold_equals_a_plain_loop(scene, iou, beta):
    result = dm.evaluate(*scene)
    f_scores, counted = {}, 0
    for threshold in sorted({row["score"] for row in scene.predictions}, reverse=True):
        matrix = looped_matrix(scene, iou, threshold)
        point = dm.operating_point(result, score_threshold=threshold, iou=iou, beta=beta)
        assert point.confusion_matrix.tolist() == matrix.tolist()
        if (
            matrix[:, :-1].sum() > counted
        ):  # A score that only ignored detections have is no choice.
            counted = matrix[:, :-1].sum()
            f_scores[threshold] = exact_f_score(matrix, beta)
            assert point.f_score == close_to(float(f_scores[threshold]))

    highest_best = max(f_scores, key=f_scores.get, default=None)
    assert dm.operating_point(result, iou=iou, beta=beta).score_threshold == highest_best


def test_a_busy_scene_equals_a_plain_loop():
    scene = seeded_scene(images=5, objects=100, detections=250)
    point = dm.operating_point(dm.evaluate(*scene), score_threshold=0.3, iou=0.3)
    assert point.confusion_matrix.tolist() == looped_matrix(scene, 0.3, 0.3).tolist()
