"""Calibration and thresholds, against an operating point at every score."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from tests.support.reference import close_to
from tests.support.scenes import a_detection, a_truth, an_object, scenes, seeded_scene


def plain_threshold(rates, key, wanted):
    fitting = [row for row in rates if (row[key] or 0) >= wanted]
    rows = [(row["score"], row["precision"], row["recall"]) for row in fitting]
    return max(rows, key=lambda row: (row[2] if key == "precision" else 0, row[0]), default=None)


@settings(max_examples=60)
@given(scenes(), st.sampled_from([0.1, 0.5, 2 / 3, 1]), st.sampled_from([0.5, 0.3]))
def test_thresholds_equal_a_search_of_every_score(scene, wanted, iou):
    result = dm.evaluate(*scene)
    scores = {row["score"] for row in scene.predictions}
    points = {at: dm.operating_point(result, score_threshold=at, iou=iou) for at in scores}
    for key in ("precision", "recall"):
        found = dm.threshold_for(result, iou=iou, **{key: wanted})
        pooled = [vars(point) | {"score": at} for at, point in points.items()]
        assert found.overall == plain_threshold(pooled, key, wanted)
        assert found.per_class == {
            name: plain_threshold(
                [point.per_class[name] | {"score": at} for at, point in points.items()], key, wanted
            )
            for name, row in result.per_class.items()
            if row["objects"]
        }


def plain_error(rows, bins):
    gaps = [0] * bins
    for score, is_hit in rows:
        gaps[max(at for at in range(bins) if score >= at / bins)] += is_hit - score
    return sum(map(abs, gaps)) / len(rows)


@pytest.mark.parametrize(("seed", "bins", "iou"), [(0, 10, 0.5), (1, 1, 0.5), (2, 100, 0.75)])
def test_calibration_equals_a_plain_loop(seed, bins, iou):
    result = dm.evaluate(*seeded_scene(seed))
    kept = result.scene.assign(iou)
    hits, wrong = set(kept.hits.detection), set(np.flatnonzero(kept.false_positives))
    scores, labels = result.predictions.scores, result.predictions.label
    rows = {at: (scores[at], at in hits) for at in hits | wrong}

    found = dm.calibration(result, iou=iou, bins=bins)
    assert found.error == close_to(plain_error([*rows.values()], bins))
    for label, name in enumerate(result.per_class):
        own = [row for at, row in rows.items() if labels[at] == label]
        assert found.per_class[name] == close_to(plain_error(own, bins))
    top = [row for row in rows.values() if row[0] >= found.edges[-2]]
    assert found.detections[-1] == len(top)
    assert [found.mean_score[-1], found.precision[-1]] == close_to([*np.mean(top, axis=0)])


def test_without_detections_nothing_is_defined():
    result = dm.evaluate(a_truth([an_object()]), [])
    assert (dm.calibration(result).error, dm.calibration(result).per_class) == (None, {})
    assert dm.threshold_for(result, recall=0.5) == (None, {"class 1": None})


@pytest.mark.parametrize(
    ("analysis", "options", "message"),
    [
        (dm.calibration, {}, "not probabilities"),
        (dm.calibration, {"bins": 0}, "bins is 0"),
        (dm.threshold_for, {}, "either precision or recall"),
        (dm.threshold_for, {"precision": 90}, "up to 1"),
        (dm.threshold_for, {"precision": 0.5, "recall": 0.5}, "either"),
    ],
)
def test_bad_input_is_refused(analysis, options, message):
    with pytest.raises(dm.InputError, match=message):
        analysis(dm.evaluate(a_truth([an_object()]), [a_detection(score=3)]), **options)
