import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlflow_detmetrics.serving.agreement import Found, agreement


def photos(seed, lowest=0.05):
    rng = np.random.default_rng(seed)
    return [
        Found(
            np.vstack([np.arange(count) * 100, np.zeros(count), rng.uniform(20, 90, (2, count))]),
            rng.uniform(lowest, 1, count),
            rng.integers(3, size=count),
        )
        for count in (6, *rng.integers(0, 9, 4))
    ]


def between(first, second, lowest_score=0.0):
    return agreement(first, second, objects=12, lowest_score=lowest_score)


@given(st.integers(0, 999), st.integers(0, 999), st.sampled_from([0.05, -8]))
def test_it_is_symmetric_and_1_only_for_equals(one, other, lowest):
    first, second = photos(one, lowest), photos(other, lowest)
    assert between(first, second, lowest) == pytest.approx(between(second, first, lowest))
    assert (between(first, second, lowest) > 0.999) == (one == other)
    assert 0 <= between(first, second, lowest) <= 1 + 1e-9


@given(st.integers(0, 999))
def test_a_cut_at_a_score_and_second_classes_do_not_count_against_a_model(seed):
    served = photos(seed)
    assert between([each.highest(0.5) for each in served], served, 0.5) == pytest.approx(1)
    twice = [
        Found(np.tile(boxes, 2), np.append(scores, scores * 0.99), np.append(labels, labels + 1))
        for boxes, scores, labels in served
    ]
    assert between(twice, served) == pytest.approx(1)


@given(st.integers(0, 999))
def test_other_classes_scores_or_places_do(seed):
    first = photos(seed)
    assert between(first, [each._replace(labels=each.labels + 3) for each in first]) == 0
    halved = [each._replace(scores=each.scores / 2) for each in first]
    assert between(first, halved) == pytest.approx(0.5)
    wider = [each._replace(boxes=each.boxes * [[1], [1], [1], [4]]) for each in first]
    assert between(first, wider) == pytest.approx(0.25)
    assert between(first, [each.highest(2) for each in first]) == 0


def test_a_faint_detection_that_one_side_lacks_is_no_disagreement():
    faint = Found(np.array([[0.0], [0], [9], [9]]), np.array([0.0012]), np.array([0]))
    assert between([faint], [faint.highest(1)]) == 1
