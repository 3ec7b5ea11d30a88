from types import SimpleNamespace

import pytest

import mlflow_detmetrics as dm
from mlflow_detmetrics.gate.definition import Holder
from mlflow_detmetrics.gate.judging import beats_holder, run_checks
from mlflow_detmetrics.hooks import manager
from tests.support.scenes import a_truth, an_object, found_exactly
from tests.tracking.runs import a_result


def pets(cats=4, dogs=2):
    """Four of each, of which some are found: cats with score 0.9, dogs with 0.4. No birds."""
    objects = [an_object(image=image, category=key) for key in (1, 2) for image in range(4)]
    found = found_exactly(objects[:cats]) + found_exactly(objects[4 : 4 + dogs], score=0.4)
    return dm.evaluate(a_truth(objects, classes={1: "cat", 2: "dog/wolf", 3: "bird"}), found)


def only_check(result, holder=None, **rules):
    (check,) = run_checks(dm.Gate("detector", **rules), result, holder)
    return check


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("mAP", (1 + 51 / 101) / 2),
        ("mAR_100", 0.75),
        ("AP/dog/wolf", 51 / 101),
        ("AR/dog/wolf", 0.5),
        ("recall", 0.5),
        ("f1", 2 / 3),
        ("recall/dog/wolf", 0),
    ],
)
def test_a_threshold_is_met_exactly_at_the_value(key, value):
    assert only_check(pets(), at_least={key: value}, score_threshold=0.5).passed
    passed, reason = only_check(pets(), at_least={key: value + 1e-6}, score_threshold=0.5)
    assert not passed
    assert reason.startswith(f"{key} is {value:.12g}, below")


def test_precision_is_read_at_the_stated_score():
    rules = {"at_least": {"precision/dog/wolf": 1}}
    assert only_check(pets(), **rules, score_threshold=0.4).passed
    assert not only_check(pets(), **rules, score_threshold=0.41).passed


@pytest.mark.parametrize("key", ["mAP_small", "AP/bird", "recall/bird", "precision"])
def test_an_undefined_value_fails_even_a_threshold_of_zero(key):
    check = only_check(pets(), at_least={key: 0}, score_threshold=0.95)
    assert check == (False, f"{key} is undefined, and must be at least 0.")


def test_the_truth_can_be_required():
    assert only_check(pets(), fingerprint=pets(1, 1).truth.fingerprint).passed
    assert not only_check(pets(), fingerprint=a_result().truth.fingerprint).passed


def test_no_class_may_fall_by_more_than_the_margin():
    holder, rules = Holder("1", pets(4, 0)), {"alias": "champion", "max_class_drop": 0.3}
    assert only_check(pets(3, 4), holder, **rules).passed
    assert only_check(pets(0, 0), None, **rules).passed
    fallen = "AP falls from version 1 by more than 0.3: 'cat' by 0.4950."
    assert only_check(pets(2, 4), holder, **rules) == (False, fallen)


def test_a_fall_that_cannot_be_told_fails_unless_the_holder_is_to_be_replaced():
    holder, rules = Holder("1", None, "the truth differs"), {"alias": "a", "max_class_drop": 0}
    passed, reason = only_check(pets(), holder, **rules)
    assert not passed
    assert "replace_incomparable" in reason
    assert only_check(pets(), holder, **rules, replace_incomparable=True).passed


@pytest.mark.parametrize(
    ("found", "rules", "wins"),
    [
        (9, {}, False),
        (10, {}, False),
        (11, {}, True),
        (11, {"significant": True}, False),
        (20, {"significant": True}, True),
        (20, {"significant": True, "rank_by": "AP/cat"}, True),
        (20, {"rank_by": "mAP_small"}, False),
        (20, {"rank_by": "precision", "score_threshold": 0.5}, False),
    ],
)
def test_the_holder_must_be_beaten(found, rules, wins):
    gate, holder = dm.Gate("detector", alias="a", **rules), Holder("1", a_result(10, images=20))
    assert beats_holder(gate, a_result(found, images=20), holder).passed == wins


def test_one_image_shows_nothing_significant():
    gate, holder = dm.Gate("d", alias="a", significant=True), Holder("1", a_result(0, images=1))
    assert not beats_holder(gate, a_result(1, images=1), holder).passed


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"at_least": {"map": 0.4}}, "'map' is unknown"),
        ({"at_least": {"mAP50": 0.4}}, "Did you mean 'mAP_50'"),
        ({"at_least": {"mAP_smal": 0.4}}, "Did you mean 'mAP_small'"),
        ({"at_least": {"val/mAP": 0.4}}, "'val/mAP' is unknown"),
        ({"at_least": {"mAP": 40}}, "from 0 to 1"),
        ({"at_least": {"mAP": float("nan")}}, "from 0 to 1"),
        ({"at_least": {"recall": 0.5}}, "score_threshold"),
        ({"at_least": 0.4}, "Give a dict"),
        ({"rank_by": "loss"}, "'loss' is unknown"),
        ({"alias": "Latest"}, "reserves"),
        ({"alias": "v2"}, "reserves"),
        ({"alias": 2}, "alias is 2"),
        ({"max_class_drop": 0.1}, "need an alias"),
        ({"alias": "a", "significant": True, "rank_by": "AR/cat"}, "rank_by must be"),
        ({"name": "a/b"}, "without / or :"),
    ],
)
def test_a_slip_is_refused_when_the_gate_is_made(rules, message):
    with pytest.raises(dm.InputError, match=message):
        dm.Gate(**{"name": "detector", **rules})


@pytest.mark.parametrize("key", ["AP/cats", "mAR_300", "mAP_tiny"])
def test_other_slips_are_refused_once_the_settings_and_classes_are_known(key):
    gate, result = dm.Gate("detector", at_least={key: 0.1}), pets()
    with pytest.raises(dm.InputError, match=f"'{key}' is unknown"):
        gate.check_keys(result.protocol, result.per_class)


def test_a_plugins_rule_counts_and_one_that_raises_fails_the_gate():
    @dm.hookimpl
    def detmetrics_check(gate, result):
        yield dm.Check(len(result.truth.images) >= gate.options["images"], "Images were counted.")

    manager().register(SimpleNamespace(detmetrics_check=detmetrics_check), "counter")
    try:
        assert only_check(pets(), options={"images": 4}).passed
        assert not only_check(pets(), options={"images": 5}).passed
        broken, built_in = run_checks(dm.Gate("detector", at_least={"mAP": 0}), pets(), None)
    finally:
        manager().unregister(name="counter")
    assert broken == (False, "The rule of the plugin 'counter' broke: KeyError('images').")
    assert built_in.passed


def test_at_most_holds_up_to_the_value_and_an_unmeasured_latency_fails():
    assert only_check(pets(), at_most={"mAR_100": 0.75}).passed
    assert not only_check(pets(), at_most={"mAR_100": 0.7499}).passed
    assert "evaluate_model" in only_check(pets(), at_most={"latency_ms": 30}).reason
    timed = pets()
    for timed.latency_ms, passed in [(None, False), (30, True), (30.1, False)]:
        assert only_check(timed, at_most={"latency_ms": 30}).passed == passed


def test_min_images():
    assert only_check(pets(), min_images=4).passed
    assert only_check(pets(), min_images=5) == (
        False,
        "The evaluation has 4 images, below the required 5.",
    )


def test_a_tolerance_lets_an_equal_or_slightly_worse_model_take_over():
    def moves(found, held, **rules):
        gate, holder = (
            dm.Gate("detector", alias="champion", **rules),
            Holder("1", a_result(held, images=100)),
        )
        return beats_holder(gate, a_result(found, images=100), holder).passed

    assert not moves(50, 50)
    assert [moves(found, 50, tolerance=0) for found in (49, 50, 51)] == [False, True, True]
    assert [moves(found, 50, tolerance=2 / 101) for found in (47, 48)] == [False, True]
    assert not moves(48, 50, tolerance=2 / 101, significant=True)
    assert moves(48, 50, tolerance=0.1, significant=True)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"at_most": {"latency": 30}}, "Did you mean 'latency_ms'"),
        ({"at_most": {"latency_ms": -1}}, "a number of milliseconds"),
        ({"at_most": {"latency_ms": float("nan")}}, "a number of milliseconds"),
        ({"at_most": {"mAP": 30}}, "from 0 to 1"),
        ({"at_most": 30}, "Give a dict"),
        ({"at_least": {"latency_ms": 30}}, "only be a key of at_most"),
        ({"min_images": 0.5}, "min_images is 0.5"),
        ({"tolerance": 0.005}, "need an alias"),
        ({"tolerance": -0.1, "alias": "champion"}, "from 0 to 1"),
    ],
)
def test_a_mistaken_limit_is_refused(rules, message):
    with pytest.raises(dm.InputError, match=message):
        dm.Gate("detector", **rules)
