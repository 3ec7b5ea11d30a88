"""A long run costs its server little, and still ends with everything."""

import time
import tracemalloc

import mlflow
import numpy as np
from PIL import Image

import mlflow_detmetrics as dm
from mlflow_detmetrics.analysis.confusion import confusions, digest_of
from mlflow_detmetrics.report.plots.caption import with_palette
from mlflow_detmetrics.tracking import pending
from tests.support.server import gateway
from tests.tracking.runs import (
    a_result,
    a_result_with_classes,
    caption_of,
    new_run,
    picture_steps,
    steps,
)


def test_later_steps_share_pictures_and_the_last_has_its_own(store, monkeypatch):
    monkeypatch.setattr(pending, "_STEPS_ALL_IN_SLIDER", 2)
    monkeypatch.setattr(pending, "_LATER_STRIDE", 3)
    run_id = new_run(store)
    for _ in range(7):
        dm.log(a_result(), run_id=run_id)
    dm.finish()
    assert steps(store, run_id) == list(range(7))
    assert picture_steps(store, run_id) == [0, 1, 2, 5, 6]
    assert caption_of(run_id, "val_pr_curves.png").endswith("step 6")


def test_the_root_catches_up_without_another_evaluation(store, monkeypatch):
    monkeypatch.setattr(pending, "_FIRST_ROOTS", 1)
    monkeypatch.setattr(pending, "_SECONDS_BETWEEN_ROOTS", 5)
    run_id, deadline = new_run(store), time.monotonic() + 60
    for _ in range(2):
        dm.log(a_result(), run_id=run_id)
    while store.get_run(run_id).data.tags["detmetrics.val.artifacts_step"] != "1":
        assert time.monotonic() < deadline
        time.sleep(0.2)
    assert caption_of(run_id, "val_pr_curves.png").endswith("step 1")


def test_an_epoch_takes_at_most_14_requests(shared_server, use_store):
    seen = []
    with gateway(shared_server, verdict=lambda request: seen.append(request.path)) as uri:
        use_store(uri)
        with mlflow.start_run():
            for _ in range(4):
                seen.clear()
                dm.log(a_result())
            assert 3 < len(seen) <= 14
            dm.finish()


def test_thousands_of_classes_need_no_dense_matrix():
    result = a_result_with_classes([f"class {at}" for at in range(5000)])
    tracemalloc.start()
    point = dm.operating_point(result)
    digest, swaps = digest_of(point), confusions(point)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (digest.counts.sum(), swaps, point.precision) == (5000, [], 1)
    assert peak < 5000**2 * 8 / 4


def test_a_palette_keeps_pale_panels_apart_from_the_paper():
    pixels = np.full((200, 200, 3), 255, np.uint8)
    pixels[50:150, 50:150] = 248, 249, 250
    pixels[:10] = np.random.default_rng(0).integers(0, 256, (10, 200, 3))
    small = with_palette(Image.fromarray(pixels))
    assert small.mode == "P"
    np.testing.assert_array_equal(np.asarray(small.convert("RGB"))[10:], pixels[10:])
