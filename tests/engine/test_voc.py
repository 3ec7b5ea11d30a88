import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from tests.support.reference import close_to
from tests.support.scenes import a_detection, a_truth, an_object, scenes, seeded_scene


def inclusive_iou(first, second):
    (x, y, width, height), (u, v, across, down) = first, second
    shared = max(min(x + (width + 1), u + (across + 1)) - max(x, u), 0)
    shared *= max(min(y + (height + 1), v + (down + 1)) - max(y, v), 0)
    return shared / ((width + 1) * (height + 1) + (across + 1) * (down + 1) - shared)


def is_ignored(row):
    return row.get("difficult") or row.get("iscrowd")


def outcomes(objects, detections, threshold):
    """Whether each detection that counts is right, by falling score."""
    taken = set()
    for found in sorted(detections, key=lambda row: (-row["score"], row["image_id"])):
        overlaps = [
            inclusive_iou(found["bbox"], row["bbox"]) if row["image_id"] == found["image_id"] else 0
            for row in objects
        ]
        best = overlaps.index(max(overlaps))
        if overlaps[best] < threshold:
            yield False
        elif not is_ignored(objects[best]):
            yield best not in taken
            taken.add(best)


def plain_ap(objects, detections, threshold, protocol):
    if not (wanted := sum(not is_ignored(row) for row in objects)):
        return None
    right = list(outcomes(objects, detections, threshold))
    curve = [(sum(right[:n]) / wanted, sum(right[:n]) / n) for n in range(1, len(right) + 1)]
    steps = range(1, wanted + 1)
    points = np.arange(0, 1.1, 0.1) if protocol == "voc07" else [n / wanted for n in steps]
    return sum(max((p for r, p in curve if r >= at), default=0) for at in points) / len(points)


def check(truth, predictions, protocol, threshold=0.5):
    expected = {
        entry["name"]: plain_ap(
            [row for row in truth["annotations"] if row["category_id"] == entry["id"]],
            [row for row in predictions if row["category_id"] == entry["id"]],
            threshold,
            protocol,
        )
        for entry in truth["categories"]
    }
    result = dm.evaluate(truth, predictions, protocol=protocol, iou_thresholds=threshold)
    assert {name: row["AP"] for name, row in result.per_class.items()} == close_to(expected)
    known = [ap for ap in expected.values() if ap is not None]
    assert result.summary == close_to({"mAP": sum(known) / len(known) if known else None})


@settings(max_examples=120)
@given(
    scenes(),
    st.sets(st.integers(0, 9)),
    st.sampled_from(["voc", "voc07"]),
    st.sampled_from([0.5, 0.3, 0.05, 0.75]),
)
def test_random_scenes_equal_a_plain_loop(scene, difficult, protocol, threshold):
    for at, row in enumerate(scene.truth["annotations"]):
        row["difficult"] = int(at in difficult)
    check(*scene, protocol, threshold)


@pytest.mark.parametrize("protocol", ["voc", "voc07"])
def test_there_is_no_cap(protocol):
    scene = seeded_scene(images=1, classes=(1, 2), objects=150, detections=500)
    for row in scene.truth["annotations"][::7]:
        row["difficult"] = 1
    check(*scene, protocol)


@pytest.mark.parametrize(("found", "points"), [(3, 3), (5, 6), (6, 6), (7, 7), (10, 11)])
def test_voc07_has_the_recall_points_of_voc_eval(found, points):
    objects = [an_object(image=at) for at in range(10)]
    rows = [a_detection(image=at) for at in range(found)]
    result = dm.evaluate(a_truth(objects), rows, protocol="voc07")
    assert result.summary["mAP"] == close_to(points / 11)


def test_a_detection_has_no_second_choice():
    truth = a_truth([an_object(), an_object((12, 10, 40, 40))])
    found = [a_detection(), a_detection()]
    assert dm.evaluate(truth, found, protocol="voc").summary["mAP"] == 0.5
    assert dm.evaluate(truth, found).summary["mAP_50"] == close_to(1)


def test_a_difficult_object_is_ordinary_under_other_protocols():
    truth = a_truth([an_object(), an_object((200, 200, 40, 40), difficult=1)])
    assert dm.evaluate(truth, [a_detection()], protocol="voc").summary["mAP"] == 1
    assert dm.evaluate(truth, [a_detection()]).summary["mAR_100"] == 0.5


@pytest.mark.parametrize(
    ("name", "threshold", "expected", "within"),
    [
        ("voc100-multiformat", 0.5, [0.610913, 0.598969], 5e-7),
        ("toy-cats", 0.5, [0.8958, 0.8864], 5e-5),
        ("toy-cats", 0.75, [0.5097, 0.4924], 5e-5),
    ],
)
def test_known_values(shared_data, name, threshold, expected, within):
    files = shared_data / name / "truth.json", shared_data / name / "predictions.json"
    results = [dm.evaluate(*files, protocol=p, iou_thresholds=threshold) for p in ("voc", "voc07")]
    assert [each.summary["mAP"] for each in results] == pytest.approx(expected, abs=within)
