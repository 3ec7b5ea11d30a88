import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from tests.support.reference import assert_equals_pycocotools
from tests.support.scenes import scenes, seeded_scene

THRESHOLDS = st.sets(st.sampled_from([1e-6, 0.05, 0.1, 0.25, 1 / 3, 0.5, 0.75, 1.0]), min_size=1)
CAPS = st.sets(st.sampled_from([1, 2, 3, 5, 300]), min_size=2).map(sorted)
BANDS = st.dictionaries(
    st.sampled_from(["tiny", "middling", "huge"]),
    st.lists(st.sampled_from([0, 16**2, 32**2, 64**2, 1e10]), min_size=2, max_size=2).map(sorted),
)


def check(scene, **options):
    assert_equals_pycocotools(dm.evaluate(*scene, **options), *scene, **options)


@settings(max_examples=250)
@given(scenes())
def test_standard_settings(scene):
    check(scene)


@settings(max_examples=400)
@given(scenes(), THRESHOLDS.map(list), CAPS, BANDS)
def test_custom_settings(scene, thresholds, caps, bands):
    check(scene, iou_thresholds=thresholds, max_detections=caps, area_ranges=bands)


@settings(max_examples=25)
@given(scenes(), st.sampled_from([16, 17, 33, 70]))
def test_more_bands_and_thresholds_than_a_word_has_bits(scene, levels):
    check(scene, iou_thresholds=(np.arange(1, levels + 1) / levels).tolist())


@pytest.mark.parametrize(
    "options", [{}, {"iou_thresholds": [0.05, 0.3, 1.0], "max_detections": [2, 12]}]
)
def test_a_scene_that_spans_many_chunks(monkeypatch, options):
    scene = seeded_scene(images=30, objects=500, detections=2000)
    dm.evaluate(*scene)  # Loads the modules whose chunks are shrunk below.
    chunked = [
        module
        for name, module in sys.modules.copy().items()
        if name.startswith("mlflow_detmetrics.") and hasattr(module, "CHUNK_ROWS")
    ]
    assert chunked
    for module in chunked:
        monkeypatch.setattr(module, "CHUNK_ROWS", 150)
    check(scene, **options)


def test_one_image_with_more_detections_than_the_cap():
    check(seeded_scene(images=1, classes=(1, 2), objects=120, detections=400))


@pytest.mark.parametrize("protocol", ["coco", "voc"])
def test_matching_in_many_chunks_changes_nothing(monkeypatch, protocol):
    scene = seeded_scene(images=40)
    whole = dm.evaluate(*scene, protocol=protocol)
    monkeypatch.setattr("mlflow_detmetrics.engine.matching._PAIRS_PER_CHUNK", 5)
    chunked = dm.evaluate(*scene, protocol=protocol)
    assert len(whole.scene.candidates.iou) > 20
    assert (chunked.summary, chunked.per_class) == (whole.summary, whole.per_class)
    assert dm.error_breakdown(chunked) == dm.error_breakdown(whole)
