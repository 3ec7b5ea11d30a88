import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as mask_api

import mlflow_detmetrics as dm
from mlflow_detmetrics.shapes import MASKS
from tests.support.reference import as_rle, assert_equals_pycocotools, close_to
from tests.support.scenes import mask_scene, scene_from

SEEDS = st.integers(0, 2**32)
THRESHOLDS = st.sets(st.sampled_from([1e-6, 0.05, 0.25, 1 / 3, 0.5, 0.75, 1.0]), min_size=1)


def check(scene, **options):
    result = dm.evaluate(*scene, iou_type="segm", **options)
    assert_equals_pycocotools(result, *scene, iou_type="segm", **options)
    return result


@pytest.mark.parametrize(
    ("name", "file", "published", "within"),
    [
        ("coco-val2014-100", "predictions-segm.json", {"mAP": 0.320}, 5e-4),
        ("labelme-maskrcnn", "predictions.json", {"mAP": 0.7324473074207178}, 1e-12),
        (
            "labelme-maskrcnn",
            "predictions.json",
            {"mAP_small": 0.59511, "mAP_medium": 0.70126, "mAP_large": 0.88185},
            5e-6,
        ),
    ],
)
def test_published_values(shared_data, name, file, published, within):
    folder = shared_data / name
    result = dm.evaluate(folder / "truth.json", folder / file, iou_type="segm")

    assert {key: result.summary[key] for key in published} == pytest.approx(published, abs=within)
    recorded = json.loads((folder / "expected.json").read_bytes())["segm"]
    assert list(result.summary.values()) == close_to(recorded)


def test_real_masks_equal_pycocotools_at_low_thresholds(shared_data):
    scene = scene_from(shared_data / "coco-val2014-100", "predictions-segm.json")
    check(scene, iou_thresholds=[0.01, 0.3, 0.5])


@settings(max_examples=50)
@given(SEEDS, st.integers(0, 10), st.integers(0, 20))
def test_standard_settings(seed, objects, detections):
    check(mask_scene(seed, objects=objects, detections=detections))


@settings(max_examples=70)
@given(SEEDS, THRESHOLDS.map(list), st.sampled_from([(1, 2), (3, 300)]))
def test_custom_settings(seed, thresholds, caps):
    check(mask_scene(seed), iou_thresholds=thresholds, max_detections=caps)


def test_a_scene_that_is_decoded_in_many_batches(monkeypatch):
    monkeypatch.setattr("mlflow_detmetrics.shapes.mask.column._CHARACTERS_PER_CHUNK", 10_000)
    result = check(
        mask_scene(1, images=30, objects=200, detections=2000), iou_thresholds=[0.1, 0.5]
    )
    masks = MASKS.of(result.predictions)
    assert len(masks.in_batches(np.arange(len(masks.area)))) > 1


@settings(max_examples=40)
@given(SEEDS)
def test_a_row_without_a_box_gets_the_box_around_its_mask(seed):
    truth = mask_scene(seed, images=1).truth
    size = truth["images"][0]["height"], truth["images"][0]["width"]
    boxes = mask_api.toBbox([as_rle(row["segmentation"], *size) for row in truth["annotations"]])
    np.testing.assert_array_equal(dm.read_truth(truth).boxes.T, boxes)


@pytest.mark.parametrize(
    "square",
    [
        [2, 2, 8, 2, 8, 8, 2, 8],
        [[[2, 2], [8, 2], [8, 8], [2, 8]]],
        [[2, 2], [8, 2], [8, 8], [2, 8]],
        [[1, 1, 9, 9], [2, 2, 8, 2, 8, 8, 2, 8], []],
        {"size": [10, 10], "counts": [22, 3, 0, 3, *[4, 6] * 5, 22]},
        {"size": [10.0, 10.0], "counts": [22.0, 6.0, *[4.0, 6.0] * 5, 22.0, 0.0]},
    ],
)
def test_other_spellings_of_a_mask_are_read_as_meant(square):
    row = {"image_id": 1, "category_id": 1, "segmentation": [[2, 2, 8, 2, 8, 8, 2, 8]]}
    truth = {"images": [{"id": 1, "width": 10, "height": 10}], "annotations": [row]}
    found = [row | {"segmentation": square, "score": 1}]
    result = dm.evaluate(truth, found, iou_type="segm", iou_thresholds=1)
    assert result.summary["mAP"] == close_to(1)


@pytest.mark.parametrize("placeholder", [[], None])
def test_boxes_with_placeholders_for_masks_are_refused_not_scored_zero(tmp_path, placeholder):
    row = {"image_id": 0, "category_id": 1, "bbox": [0, 0, 1, 1], "score": 1}
    (path := tmp_path / "boxes.json").write_text(json.dumps([row | {"segmentation": placeholder}]))
    with pytest.raises(dm.InputError, match="needs masks"):
        dm.evaluate(mask_scene(0).truth, path, iou_type="segm")
