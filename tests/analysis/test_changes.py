import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from tests.support.scenes import a_detection, a_truth, an_object, found_exactly, seeded_scene


def test_objects_are_told_apart_so_a_swap_is_a_change():
    objects = [
        an_object([50 * at, 0, 40, 40], image=image) for image in (1, 2, 3) for at in range(2)
    ]
    truth, stray = a_truth(objects), a_detection([300, 300, 9, 9], image=3)
    baseline = dm.evaluate(truth, found_exactly([objects[0], *objects[2:]]))
    candidate = dm.evaluate(truth, [*found_exactly([objects[1], *objects[2:4]]), stray])
    changes = dm.changed_images(baseline, candidate).drop(columns="file_name")
    assert changes.to_dict("records") == [
        {"image_id": 3, "fixed": 0, "broken": 2, "false_alarms": 1},
        {"image_id": 1, "fixed": 1, "broken": 1, "false_alarms": 0},
    ]


@settings(max_examples=20)
@given(st.integers(0, 1000), st.randoms(), st.sampled_from([None, 0.4]))
def test_changes_agree_with_matches_however_the_baselines_truth_is_saved(seed, random, threshold):
    truth, found = seeded_scene(seed, images=6, objects=40, detections=120)
    candidate, baseline = dm.evaluate(truth, found[::2]), dm.evaluate(truth, found[1::2])
    changes = dm.changed_images(baseline, candidate, score_threshold=threshold)
    counts = [
        dm.matches(side, score_threshold=threshold).value_counts(["image_id", "outcome"])
        for side in (baseline, candidate)
    ]
    gained = counts[1].sub(counts[0], fill_value=0)
    for row in changes.itertuples():
        assert row.fixed - row.broken == gained.get((row.image_id, "hit"), 0)
        assert row.false_alarms == gained.get((row.image_id, "false alarm"), 0)
    assert (changes["broken"] - changes["fixed"] + changes["false_alarms"]).is_monotonic_decreasing

    shuffled = copy.deepcopy(truth)
    random.shuffle(shuffled["annotations"])
    for row in shuffled["annotations"]:
        row["bbox"] = [each + random.uniform(0, 1e-9) for each in row["bbox"]]
    same = dm.evaluate(shuffled, found[::2])
    hits = [(dm.matches(each)["outcome"] == "hit").sum() for each in (same, candidate)]
    assert dm.changed_images(same, candidate).empty or hits[0] != hits[1]


def test_images_without_ids_are_paired_by_their_objects():
    def result(order, blind):
        evaluator = dm.Evaluator()
        for at in order:
            target = {"boxes": [[at, at, 50 + 9 * at, 60]], "labels": [0]}
            evaluator.update([{**target, "scores": [0.1 if at == blind else 0.9]}], [target])
        return evaluator.compute()

    changes = dm.changed_images(result([2, 0, 1], None), result([0, 1, 2], 1), score_threshold=0.5)
    assert changes[["image_id", "fixed", "broken"]].to_numpy().tolist() == [[1, 0, 1]]


def test_other_truth_is_refused():
    with pytest.raises(dm.InputError, match="the truth differs"):
        dm.changed_images(*(dm.evaluate(*seeded_scene(seed)) for seed in (0, 1)))


def test_masks_with_one_box_are_told_apart():
    corners = [[10, 10, 50, 10, 10, 50]], [[50, 50, 50, 10, 10, 50]]
    objects = [an_object([10, 10, 40, 40], segmentation=each) for each in corners]
    found, results = [a_detection([10, 10, 40, 40], segmentation=corners[0])], []
    for truth in (a_truth(objects), a_truth(objects[::-1])):
        truth["images"][0].update(width=64, height=64)
        results.append(dm.evaluate(truth, found, iou_type="segm"))
    assert dm.changed_images(*results).empty
