import contextlib
import json
import time
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from tests.support.reference import close_to
from tests.support.scenes import a_truth, an_object, as_array, found_exactly

TRIANGLE = [[1, 1, 8, 1, 8, 8]]


@contextlib.contextmanager
def within(*, seconds, megabytes):
    """Processor time, which a busy machine does not stretch."""
    tracemalloc.start()
    start = time.process_time()
    try:
        yield
        assert time.process_time() - start < seconds
        assert tracemalloc.get_traced_memory()[1] < megabytes << 20
    finally:
        tracemalloc.stop()


def one_mask(size=(10, 10), segmentation=TRIANGLE):
    truth = a_truth([an_object(segmentation=segmentation)])
    truth["images"][0] |= {"height": size[0], "width": size[1]}
    return truth


def score_masks(*shapes, truth=None):
    found = [an_object(segmentation=shape, score=0.5) for shape in shapes]
    return dm.evaluate(truth or one_mask(), found, iou_type="segm")


def as_text(numbers):
    """COCO's characters for any numbers, six each."""
    digits = [[(n >> shift & 31) | 32 * (shift < 25) for shift in range(0, 30, 5)] for n in numbers]
    return (np.array(digits, np.uint8) + 48).tobytes()


@pytest.mark.parametrize(
    "counts",
    [
        "", "T", "T3T", "T3 ", "T3é", "\ud800", b"\xff\x00", "o" * 40 + "0", "S3", "U3",
        as_text([101, -1]), as_text([2**28, 100]), as_text([50, 20, 20, -30, 20]),
        [], [99], [101], [101, -1], [2**32, 100], [50.5, 49.5], [1e308, 1e308], [10**400],
        [float("nan")], [None], None, {"a": 1},
    ],
    ids=ascii,
)  # fmt: skip
def test_malformed_runs_are_refused_with_their_place(counts):
    sound, malformed = ({"size": [10, 10], "counts": each} for each in ("T3", counts))
    with pytest.raises(dm.InputError, match=r"entry 1 .*run lengths"):
        score_masks(sound, malformed, sound)


def test_runs_whose_sum_overflows_to_the_right_size_are_refused():
    assert score_masks({"size": [10, 10], "counts": as_text([22, 6, 72])}).summary["mAP"] == 0
    lengths = np.array([100, *[2**28] * 16])
    stored = np.append(lengths[:3], lengths[3:] - lengths[1:-2])
    with pytest.raises(dm.InputError, match="run lengths"):
        score_masks({"size": [10, 10], "counts": as_text(stored.tolist())})


@pytest.mark.parametrize(
    "size",
    [[0, 0], [-10, -10], [2**16, 2**16], [10**30, 1], [10], None, [float("inf"), 1]],
    ids=str,
)
def test_absurd_sizes_are_refused(size):
    truth = one_mask((0, 0), {"size": [10, 10], "counts": [100]})
    with pytest.raises(dm.InputError, match=r"entry 0 .*mask"):
        score_masks({"size": size, "counts": [100]}, truth=truth)


@pytest.mark.parametrize(
    ("size", "polygons"),
    [
        ((100_000, 100_000), TRIANGLE),
        ((10, 10), [[0, 0, 1e9, 0, 0, 1e9]]),
        ((10, 10), [[0, 0, 1e308, 0, -1e308, 0]]),
        ((10, 10), [[0, 0, 900_000, 900_000] * 1000]),
        ((10, 10), [[0, 0, 900_000, 0, 0, 900_000]] * 1000),
    ],
    ids=["image", "corner", "overflow", "outline", "parts"],
)
def test_huge_polygons_are_refused_at_once(size, polygons):
    with within(seconds=2, megabytes=50), pytest.raises(dm.InputError, match="limit"):
        score_masks(truth=one_mask(size, polygons))


def test_the_largest_mask_is_scored_without_a_bitmap():
    half = [[0, 0, 16384, 0, 16384, 16384]]
    with within(seconds=5, megabytes=50):
        result = score_masks(half, truth=one_mask((16384, 16384), half))
    assert result.summary["mAP"] == close_to(1)


def pile(count):
    objects = [an_object()] * count
    truth = dm.read_truth(a_truth(objects))
    return truth, dm.read_predictions(as_array(found_exactly(objects)), truth)


@pytest.mark.parametrize("count", [5_000, 40_000])
def test_too_many_overlapping_pairs_are_refused(count):
    scene = pile(count)
    with within(seconds=10, megabytes=400), pytest.raises(dm.InputError, match="pass the limit"):
        dm.evaluate(*scene, max_detections=count)


def test_a_pile_below_the_limit_is_scored():
    scene = pile(1000)
    with within(seconds=15, megabytes=300):
        summary = dm.evaluate(*scene, max_detections=1000).summary
    assert [summary[key] for key in ("mAP", "mAR_10", "mAR_1000")] == close_to([1, 0.01, 1])


def test_a_chain_in_which_each_match_decides_the_next_is_scored():
    """Each detection prefers the object that the one before it has taken."""
    links = 2000
    truth = a_truth([an_object((10 * at, 0, 40, 40)) for at in range(links)])
    found = np.array([[1, 10 * at - 6, 0, 40, 40, -at, 1] for at in range(links)])
    with within(seconds=15, megabytes=100):
        result = dm.evaluate(truth, found, max_detections=links, iou_thresholds=[0.5, 0.8])
    np.testing.assert_allclose(result.pr_curves.average_precision[0], 1)
    assert result.summary[f"mAR_{links}"] == close_to((1 + (links - 1) / links) / 2)


NUMBERS = st.integers(-2, 12) | st.sampled_from([100, 2**31, 10**30, 1e308, -1e308]) | st.floats()
ANYTHING = st.recursive(
    NUMBERS | st.none() | st.booleans() | st.text("0123T:oO é", max_size=8),
    lambda inner: (
        st.lists(inner, max_size=7)
        | st.fixed_dictionaries({"size": st.just([10, 10]) | inner, "counts": inner})
    ),
)
SHAPES = ANYTHING | st.lists(NUMBERS, min_size=6, max_size=6)


@settings(max_examples=150)
@given(SHAPES, st.sampled_from(["segm", "keypoints"]), st.booleans(), st.booleans())
def test_any_shape_is_scored_or_refused(tmp_path, shape, iou_type, in_truth, boxed):
    sound = an_object(segmentation=TRIANGLE, keypoints=[1, 1, 2, 5, 5, 2], score=1)
    odd = sound | {"segmentation" if iou_type == "segm" else "keypoints": shape}
    odd["bbox"] = odd["bbox"] if boxed else None
    truth = one_mask() | {"annotations": [odd if in_truth else sound]}
    files = tmp_path / "truth.json", tmp_path / "predictions.json"
    for path, content in zip(files, (truth, [sound if in_truth else odd]), strict=True):
        path.write_text(json.dumps(content))
    sigmas = [0.1, 0.1] if iou_type == "keypoints" else None
    with contextlib.suppress(dm.InputError):
        mean_ap = dm.evaluate(*files, iou_type=iou_type, keypoint_sigmas=sigmas).summary["mAP"]
        assert mean_ap is None or 0 <= mean_ap <= 1
