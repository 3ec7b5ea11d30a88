import json
from collections import defaultdict

import numpy as np
import pytest

import mlflow_detmetrics as dm
from mlflow_detmetrics.analysis.comparison.bootstrap import draw_weights
from mlflow_detmetrics.gate.definition import Holder
from mlflow_detmetrics.gate.judging import beats_holder
from tests.support.reference import close_to
from tests.support.scenes import a_truth, an_object, found_exactly, seeded_scene
from tests.tracking.runs import a_result


def copies(rows, weights):
    """Each image's rows as often as it was drawn, every copy in an image of its own."""
    return [
        row | {"image_id": row["image_id"] * 100 + copy}
        for row in rows
        for copy in range(weights[row["image_id"]])
    ]


def brute_force_intervals(truth, sides, resamples, seed, **options):
    images = dm.read_truth(truth).images
    in_order = [key for _, key in sorted(zip(images.keys, images.ids, strict=True))]
    deltas = defaultdict(list)
    for draw in range(resamples):
        weights = dict(zip(in_order, draw_weights(len(images), seed, draw).tolist(), strict=True))
        drawn = truth | {
            "images": [{"id": key * 100 + n} for key in in_order for n in range(weights[key])],
            "annotations": copies(truth["annotations"], weights),
        }
        results = [dm.evaluate(drawn, copies(rows, weights), **options) for rows in sides]
        before, after = (
            each.summary | {f"AP/{name}": row["AP"] for name, row in each.per_class.items()}
            for each in results
        )
        for key in before:
            if before[key] is not None:
                deltas[key].append(after[key] - before[key])
    return {key: np.percentile(values, [2.5, 97.5]).tolist() for key, values in deltas.items()}


def assert_agrees_with_brute_force(truth, sides, **options):
    results = [dm.evaluate(truth, rows, **options) for rows in sides]
    comparison = dm.compare(*results, resamples=30, seed=5)
    found = comparison.summary | {f"AP/{n}": each for n, each in comparison.per_class.items()}
    expected = brute_force_intervals(truth, sides, 30, 5, **options)

    assert {key for key, each in found.items() if each.low is not None} == set(expected)
    for key, interval in expected.items():
        assert [found[key].low, found[key].high] == close_to(interval), key


@pytest.fixture(scope="module")
def detr(shared_data):
    names = "truth", "predictions-320", "predictions-800"
    folder = shared_data / "coco-val2017-50-detr"
    return [json.loads((folder / f"{name}.json").read_bytes()) for name in names]


@pytest.mark.parametrize("options", [{}, {"iou_thresholds": [0.3], "max_detections": [1, 2, 3]}])
def test_every_interval_is_that_of_brute_force(options):
    truth, rows = seeded_scene(images=12, classes=range(1, 16), objects=60, detections=300)
    scores = np.random.default_rng(0).random(len(rows))
    rows = [row | {"score": score} for row, score in zip(rows, scores.tolist(), strict=True)]
    assert_agrees_with_brute_force(truth, [rows[:150], rows[100:]], **options)


def test_real_intervals_are_those_of_brute_force(detr):
    assert_agrees_with_brute_force(detr[0], detr[1:])


def test_detr_is_significantly_better_on_larger_images(detr):
    small, large = (dm.evaluate(detr[0], rows) for rows in detr[1:])
    comparison = dm.compare(small, large)

    gain = comparison.summary["mAP"]
    assert 0 < gain.low < gain.delta == large.summary["mAP"] - small.summary["mAP"] < gain.high
    assert "the candidate is significantly better" in comparison.verdict
    assert "significantly worse" in dm.compare(large, small, resamples=100).verdict
    by_gain = sorted(comparison.per_class, key=lambda name: comparison.per_class[name].delta)
    assert (comparison.lost[0], comparison.gained[0]) == (by_gain[0], by_gain[-1])


def test_a_result_against_itself_is_exactly_zero():
    comparison = dm.compare(dm.evaluate(*seeded_scene()), dm.evaluate(*seeded_scene()))
    for each in [*comparison.summary.values(), *comparison.per_class.values()]:
        assert (each.delta, each.low, each.high, each.significant) == (0, 0, 0, False)
    assert comparison.gained == comparison.lost == []
    assert "no difference" in comparison.verdict


def test_the_seed_decides_the_draws():
    sides = a_result(5, images=20), a_result(12, images=20)
    first, same, other = (dm.compare(*sides, resamples=20, seed=s).summary for s in (1, 1, 2))
    assert first == same != other


@pytest.mark.parametrize(
    ("images", "found", "verdict"), [(20, 1, "may be chance"), (2, 2, "nothing can be told")]
)
def test_the_verdict_claims_no_more_than_the_data_shows(images, found, verdict):
    assert verdict in dm.compare(a_result(0, images=images), a_result(found, images=images)).verdict


@pytest.mark.parametrize(("images", "significant"), [(4, False), (5, True)])
def test_nothing_is_significant_on_too_few_images(images, significant):
    comparison = dm.compare(a_result(0, images=images), a_result(images, images=images))
    assert comparison.summary["mAP"].low > 0
    assert comparison.to_dict()["summary"]["mAP"]["significant"] is significant
    assert {each.significant for each in comparison.per_class.values()} == {significant}
    assert ("yes" in str(comparison)) == ("significantly" in comparison.verdict) == significant


def test_a_class_in_one_image_is_not_significant_and_wins_no_alias():
    objects = [an_object(image=at, category=min(at, 1)) for at in range(9)]
    missing, finding = (dm.evaluate(a_truth(objects), found_exactly(r)) for r in ([], objects))
    rare, common = dm.compare(missing, finding, resamples=50).per_class.values()
    assert (rare.low, rare.significant, common.low, common.significant) == (1, False, 1, True)
    for name, passed in (("class 0", False), ("class 1", True)):
        gate = dm.Gate("model", alias="champion", rank_by=f"AP/{name}", significant=True)
        assert beats_holder(gate, finding, Holder("1", missing)).passed == passed


def test_without_objects_there_is_no_verdict():
    empty = dm.evaluate(a_truth([], images=[1], classes={1: "cat"}), [])
    comparison = dm.compare(empty, empty, resamples=5)
    assert comparison.summary["mAP"].delta is None
    assert "no verdict" in str(comparison)


@pytest.mark.parametrize("option", [{"resamples": 0}, {"resamples": 1.5}, {"seed": -1}])
def test_bad_options_are_named(option):
    with pytest.raises(dm.InputError, match=next(iter(option))):
        dm.compare(a_result(), a_result(), **option)
