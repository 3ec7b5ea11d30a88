import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from tests.support.reference import assert_equals_pycocotools, close_to
from tests.support.scenes import a_truth, an_object, pose_scene, scene_from

SEEDS = st.integers(0, 2**32)
SIGMAS = st.lists(st.sampled_from([0.025, 0.079, 0.5]), min_size=1, max_size=25)
THRESHOLDS = st.sets(st.sampled_from([1e-6, 0.05, 0.3, 0.5, 0.75, 1.0]), min_size=1)
CROWDPOSE = [sigma for sigma in (0.079, 0.072, 0.062, 0.107, 0.087, 0.089, 0.079) for _ in "lr"]


def check(scene, **options):
    result = dm.evaluate(*scene, iou_type="keypoints", **options)
    assert_equals_pycocotools(result, *scene, iou_type="keypoints", **options)


@pytest.mark.parametrize(
    ("name", "options", "published"),
    [
        ("coco-keypoints", {}, {"mAP": 0.5048844884488449}),
        (
            "crowdpose",
            {"keypoint_sigmas": CROWDPOSE},
            {
                "mAP": 0.7877215935879303,
                "mAP_50": 0.9881188118811886,
                "mAP_75": 0.7314356435643564,
                "mAR": 0.8222222222222223,
            },
        ),
    ],
)
def test_published_values(shared_data, name, options, published):
    folder = shared_data / name
    files = folder / "truth.json", folder / "predictions.json"
    result = dm.evaluate(*files, iou_type="keypoints", **options)

    assert {key: result.summary[key] for key in published} == close_to(published)
    recorded = json.loads((folder / "expected.json").read_bytes())["keypoints"]
    assert list(result.summary.values()) == close_to(recorded)
    assert ("0.53" in " ".join(result.notes)) == (name == "crowdpose")
    check(scene_from(folder), **options)


@settings(max_examples=60)
@given(SEEDS, st.integers(0, 10), st.integers(0, 80))
def test_standard_settings(seed, objects, detections):
    check(pose_scene(seed, objects=objects, detections=detections))


@settings(max_examples=60)
@given(SEEDS, SIGMAS, THRESHOLDS.map(list), st.sampled_from([[2], [300]]))
def test_other_skeletons_and_settings(seed, sigmas, thresholds, caps):
    scene = pose_scene(seed, points=len(sigmas))
    check(scene, keypoint_sigmas=sigmas, iou_thresholds=thresholds, max_detections=caps)


def test_an_object_without_a_box_spans_only_its_labelled_points():
    row = {"image_id": 1, "category_id": 1, "keypoints": [0, 0, 0, 500, 400, 2, 520, 440, 1]}
    row["segmentation"] = []
    assert dm.read_truth(a_truth([row])).boxes.T.tolist() == [[500, 400, 20, 40]]


def test_a_crowd_needs_no_keypoints():
    person = an_object(keypoints=[20, 20, 2])
    crowd = an_object((300, 300, 50, 50), iscrowd=1)
    found = [person | {"score": 0.5}, crowd | {"keypoints": [320, 320, 1], "score": 0.9}]
    result = dm.evaluate(
        a_truth([crowd, person]), found, iou_type="keypoints", keypoint_sigmas=[0.1]
    )
    assert result.summary["mAP"] == close_to(1)


@pytest.mark.parametrize(
    ("keypoints", "message"),
    [
        ([1, 2, 1], "here 6 numbers"),
        (None, "is None"),
        ([1, 2, 1, 3, float("nan"), 1], "the value nan"),
        ([1, 2, 1, 3, "left", 1], "left"),
    ],
)
def test_an_unsound_pose_is_refused_with_its_place(keypoints, message):
    person = an_object(keypoints=[1, 2, 2, 3, 4, 2])
    found = [person | {"score": 1}, person | {"score": 1, "keypoints": keypoints}]
    with pytest.raises(dm.InputError, match=f"entry 1 .*{message}"):
        dm.evaluate(a_truth([person]), found, iou_type="keypoints", keypoint_sigmas=[0.1, 0.1])
