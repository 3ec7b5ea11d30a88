import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from mlflow.entities import Metric

import mlflow_detmetrics as dm
from mlflow_detmetrics.tracking.keys import (
    check_prefix,
    full_prefix,
    json_name,
    key_part,
    metric_name,
)
from tests.tracking.runs import a_result, new_run

names = st.text(max_size=300) | st.text("ab ./_-:\n\u0301", max_size=5)


@given(st.sets(names, min_size=1, max_size=12))
@example({"a/b", "a", "a_b", "a b", "a  b", "..", ".", "", " ", "a\n", "x" * 300, "x" * 301})
@example({"café", "cafe\u0301", "बिल्ली", "แมว", "猫", "🐈", "\ud800", "R&D (new)", "a:b", "½"})
def test_any_class_names_make_distinct_keys_that_mlflow_accepts(store, classes):
    run_id = new_run(store)
    keys = {f"val/{metric_name(('AP', name))}" for name in classes}
    store.log_batch(run_id, [Metric(key, 0.5, 0, 0) for key in keys])
    assert len(keys) == len(classes)
    assert set(store.get_run(run_id).data.metrics) == keys
    assert all(key.count("/") == 2 and ":" not in key for key in keys)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("traffic light", "traffic light"),
        ("猫", "猫"),
        ("Person (10)", "Person_10_66dbd9ad"),
        ("cat/dog", "cat_dog_c9102ea6"),
    ],
)
def test_keys_stay_the_same_from_release_to_release(name, key):
    assert key_part(name) == key


@pytest.mark.parametrize(
    ("split", "options", "prefix"),
    [
        ("test/night", {}, "test/night"),
        ("val", {"max_detections": (1, 10, 100)}, "val"),
        ("val", {"iou_thresholds": [0.3]}, "val/iou_30"),
        ("val/iou_30", {"iou_thresholds": [0.3]}, "val/iou_30"),
        ("val", {"iou_thresholds": [0.5, 0.75]}, "val/iou_50_75"),
        ("val", {"max_detections": 300}, "val/max_detections_300"),
    ],
)
def test_the_prefix_ends_in_what_differs_from_coco(split, options, prefix):
    assert full_prefix(split, a_result(**options).protocol) == prefix


def test_other_size_bands_get_another_prefix():
    results = [a_result(area_ranges={"tiny": (0, end)}) for end in (100, 200)]
    assert len({"val", *(full_prefix("val", result.protocol) for result in results)}) == 3


@pytest.mark.parametrize("prefix", ["", "/val", "val/", "a//b", "../x", "val@1", "x" * 61, None])
def test_a_prefix_that_mlflow_would_refuse_is_bad_input(prefix):
    with pytest.raises(dm.InputError, match="prefix is"):
        check_prefix(prefix)


def test_no_file_or_folder_is_named_as_a_device_of_windows(monkeypatch):
    names = [json_name(name) for name in ("AUX", "com1.v2", "auxiliary")]
    assert names == ["_AUX.json", "_com1.v2.json", "auxiliary.json"]
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(dm.InputError, match="on Windows"):
        check_prefix("val/aux")
