"""Images without ids are paired by their objects, whichever order they come in."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from mlflow_detmetrics.tracking.evidence.packing import Evidence, unpack_evidence
from tests.support.batches import per_image, scored, seen
from tests.support.scenes import scenes, seeded_scene
from tests.tracking.registry import holder, submit

OLD_RUN = Path(__file__).with_name("evidence-format-1") / "without-ids"
IMAGES = [*(seen([place % 3], [place]) for place in range(8)), seen([], [])]


def pairs(scene, ids=False):
    return list(zip(*per_image(*scene, ids=ids), strict=True))


def shuffled(images, seed):
    return [images[at] for at in np.random.default_rng(seed).permutation(len(images))]


def numbers(comparison):
    return [tuple(each)[:5] for each in comparison.summary.values()]


@settings(max_examples=40)
@given(scenes(), st.integers(0, 9))
def test_a_shuffled_loader_has_the_same_truth_and_makes_no_difference(scene, seed):
    first = scored(pairs(scene), box_format="xywh")
    second = scored(shuffled(pairs(scene), seed), box_format="xywh", batch=2)
    assert first.truth.fingerprint == second.truth.fingerprint
    mean_ap = dm.compare(first, second, resamples=5).summary["mAP"]
    assert {mean_ap.delta, mean_ap.low, mean_ap.high} <= {0, None}


@pytest.mark.parametrize("seed", range(4))
def test_no_order_changes_a_comparison_of_two_models(seed):
    truth, predictions = seeded_scene(seed, images=40, objects=50, detections=300)
    random = np.random.default_rng(seed)
    strays = [row | {"image_id": int(random.integers(1, 41))} for row in predictions[:60]]
    untied = [row | {"score": random.random()} for row in predictions + strays]
    models = [pairs((truth, untied[start::2])) for start in (0, 1)]

    def compared(*seeds):
        sides = (
            scored(shuffled(m, s), box_format="xywh") for m, s in zip(models, seeds, strict=True)
        )
        return np.array(numbers(dm.compare(*sides, resamples=30)), float)

    np.testing.assert_allclose(compared(0, 0), compared(1, 2), atol=1e-12)


def test_in_one_order_a_comparison_has_the_results_own_numbers():
    truth, predictions = seeded_scene(images=40, objects=50)
    strays = [row | {"image_id": at % 40 + 1} for at, row in enumerate(predictions)]
    sides = [scored(pairs((truth, predictions + strays[n::2])), box_format="xywh") for n in (0, 1)]
    assert numbers(dm.compare(*sides, resamples=1))[0][:2] == tuple(s.summary["mAP"] for s in sides)


@pytest.mark.parametrize("jitter", [1e-4, 0.5])
def test_frames_of_a_video_are_paired_despite_rounding(jitter):
    random = np.random.default_rng(0)
    boxes = np.array([10, 10, 60, 60]) + random.normal(0, 0.4, (400, 1, 4)).cumsum(axis=0)

    def result(boxes):
        return scored(
            [
                ({"boxes": b, "labels": [0], "scores": [1]}, {"boxes": b, "labels": [0]})
                for b in boxes
            ]
        )

    rounded = random.permutation(boxes + random.uniform(-jitter, jitter, boxes.shape))
    assert dm.compare(result(boxes), result(rounded), resamples=1).summary["mAP"].delta == 0
    rounded[7] += 500
    with pytest.raises(dm.InputError, match="differ by more than a pixel"):
        dm.compare(result(boxes), result(rounded))


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (IMAGES[:-1], "9 and 8 images"),
        ([seen([0], [9]), *IMAGES[1:]], "boxes of 1 object"),
        ([seen([0, 1], [0, 1]), seen([], []), *IMAGES[2:]], "on different images"),
    ],
)
def test_another_truth_is_still_told_apart(changed, message):
    with pytest.raises(dm.InputError, match=message):
        dm.compare(scored(IMAGES), scored(changed))


def test_coordinates_stay_out_of_the_fingerprint():
    moved = [seen([place % 3], [20 - place]) for place in range(8)]
    assert scored([*moved, seen([], [])]).truth.fingerprint == scored(IMAGES).truth.fingerprint


def test_images_with_ids_or_names_have_the_fingerprints_of_the_first_release():
    numbered = [seen([place % 3], [place], image_id=place) for place in range(8)]
    named = [seen([place % 3], [place], file_name=f"a/{place}.jpg") for place in range(8)]
    assert scored(numbered).truth.fingerprint == "7e0dafef3e49ff29eea87162fb3de01b"
    assert scored(named[::-1]).truth.fingerprint == "7e0dafef3e49ff29eea87162fb3de01b"


def test_a_run_of_the_first_release_compares_with_a_shuffled_one():
    files = ((OLD_RUN / name).read_bytes() for name in ("truth.npz", "last.npz"))
    old, _ = unpack_evidence(Evidence(*files), "The evidence")
    assert old.truth.fingerprint == "d785e2fc8fbf9d7a8844c1910b5dc05e"
    for sides in [(old, scored(IMAGES[::-1])), (scored(IMAGES[::-1]), old)]:
        assert dm.compare(*sides, resamples=5).summary["mAP"].delta == 0


def test_predictions_do_not_pass_to_a_truth_in_another_order():
    with pytest.raises(dm.InputError, match="other images"):
        dm.evaluate(scored(IMAGES[::-1]).truth, scored(IMAGES).predictions)


def test_best_stays_best_under_a_shuffled_loader(store):
    blind = [(seen([], [])[0], target) for _, target in IMAGES[:4]]
    run_id = dm.log(scored(IMAGES), step=0)
    dm.log(scored(shuffled(blind + IMAGES[4:], 0)), step=1, run_id=run_id)
    dm.finish()
    best = dm.load(run_id, step="best")
    assert best.source.step == 0
    assert best.truth.fingerprint == dm.load(run_id).truth.fingerprint


def test_a_lucky_order_of_equal_scores_does_not_take_the_alias(store):
    wrong = [(seen([0], [9])[0], target) for _, target in IMAGES[:8:3]]
    gate, images = dm.Gate("detector", alias="champion"), wrong + IMAGES
    assert scored(images[::-1]).summary["mAP"] > scored(images).summary["mAP"]
    submit(store, gate, scored(images))
    decision = submit(store, gate, scored(images[::-1]))
    assert (decision.passed, holder(store)) == (True, 1)
    assert submit(store, gate, scored(shuffled([*IMAGES[:8:3], *IMAGES], 1))).alias_moved
