import json
import threading
import time

import mlflow
import pytest
from matplotlib.figure import Figure

import mlflow_detmetrics as dm
from tests.support.scenes import a_truth, an_object
from tests.tracking.runs import (
    a_result,
    a_result_with_classes,
    artifacts,
    history,
    new_run,
    only_run,
    picture_steps,
    plugin,
    start_script,
    steps,
    warnings_in,
)

CURVE = "val/pr_curve/IoU_50"


def test_what_one_evaluation_puts_in_the_active_run(store, caplog, tmp_path):
    result = a_result()
    with mlflow.start_run() as active:
        run_id = dm.log(result)
        assert run_id == active.info.run_id
        assert "val_pr_curves.png" in artifacts(store, run_id)
        dm.finish()
        run = store.get_run(run_id)

    assert run.info.status == "RUNNING"
    summary = {f"val/{key}": value for key, value in result.summary.items() if value is not None}
    point = {"precision": 1, "recall": 0.5, "f1": 2 / 3, "accuracy": 0.5, "score_threshold": 0.9}
    same_as_map = dict.fromkeys(["val/AP/cat", "val/AP_50/cat", "val/best/mAP"], 51 / 101)
    expected = summary | same_as_map | {f"val/{key}": value for key, value in point.items()}
    assert {key: run.data.metrics[key] for key in expected} == pytest.approx(expected)
    assert "val/mAP_small" not in run.data.metrics
    assert history(store, run_id, CURVE) == [(recall, recall <= 50) for recall in range(101)]

    assert run.data.tags["detmetrics.val.version"] == dm.__version__
    assert run.data.tags["detmetrics.val.fingerprint"] == result.truth.fingerprint
    assert json.loads(run.data.tags["detmetrics.val.settings"])["iou_type"] == "bbox"
    assert {"val_confusion_matrix.png", "val_score_curves.png"} <= artifacts(store, run_id)
    assert "notes.txt" in artifacts(store, run_id, "detmetrics/val")
    table = mlflow.load_table("detmetrics/val/per_class.json", run_ids=[run_id])
    assert table[["class", "TP", "FN"]].to_numpy().tolist() == [["cat", 2, 2]]
    assert not warnings_in(caplog)
    assert not list((tmp_path / "spool").iterdir())


def test_steps_count_on_across_a_resumed_run(store):
    run_id = new_run(store)
    for found in (1, 3):
        dm.log(a_result(found), run_id=run_id, synchronous=False)
    dm.finish(run_id)
    dm.finish(run_id)
    dm.log(a_result(2), run_id=run_id, synchronous=False)
    dm.finish(run_id)

    assert steps(store, run_id) == [0, 1, 2]
    best = [value for _, value in history(store, run_id, "val/best/mAP")]
    assert best == pytest.approx([26 / 101, 76 / 101, 76 / 101])
    assert steps(store, run_id, CURVE) == steps(store, run_id, f"{CURVE}_step_2") == [*range(101)]


def test_an_evaluation_without_objects_takes_a_step_too(store):
    run_id, empty = new_run(store), dm.evaluate({**a_truth([an_object()]), "annotations": []}, [])
    for result in (empty, empty, a_result(), empty):
        dm.log(result, run_id=run_id, synchronous=False)
    dm.finish(run_id)

    assert steps(store, run_id, "val/mAP_undefined") == [0, 1, 3]
    assert steps(store, run_id) == steps(store, run_id, "val/best/mAP") == [2]
    assert picture_steps(store, run_id)[-1] == dm.load(run_id).source.step == 3


def test_the_highest_step_is_the_last_whatever_the_order(store):
    run_id = new_run(store)
    dm.log(a_result(1), run_id=run_id, step=10, synchronous=False)
    dm.log(a_result(4), run_id=run_id, step=5, synchronous=False)
    dm.finish(run_id)

    run = store.get_run(run_id).data
    assert steps(store, run_id) == [5, 10]
    assert (run.metrics["val/mAP"], run.metrics["val/best/mAP"]) == pytest.approx((26 / 101, 1))
    assert json.loads(run.tags["detmetrics.val.best"])["step"] == 5
    assert dict(history(store, run_id, CURVE))[50] == 0


def test_the_best_is_not_ranked_across_truths(store):
    run_id = new_run(store)
    for result in (a_result(4), a_result(1, images=2)):
        dm.log(result, run_id=run_id, synchronous=False)
    dm.finish(run_id)
    assert store.get_run(run_id).data.metrics["val/best/mAP"] == pytest.approx(51 / 101)


def test_evaluations_in_one_run_do_not_overwrite_each_other(store):
    run_id = new_run(store)
    dm.log(a_result(4, iou_thresholds=[0.3]), run_id=run_id, score_threshold=0.25)
    dm.log(a_result(0), run_id=run_id, prefix="test")
    dm.finish(run_id)

    run = store.get_run(run_id).data
    assert history(store, run_id, "val/iou_30/mAP") == [(0, pytest.approx(1))]
    assert history(store, run_id, "test/mAP") == [(0, 0)]
    assert run.metrics["val/iou_30/score_threshold"] == 0.25
    assert "val/iou_30/pr_curve/IoU_30" in run.metrics
    assert {"detmetrics.val.iou_30.settings", "detmetrics.test.settings"} <= set(run.tags)
    assert {"val_iou_30_pr_curves.png", "test_pr_curves.png"} <= artifacts(store, run_id)


def test_awkward_class_names_all_log(store, caplog):
    names = ["a/b", "a", "R&D (new)", "$x^$", "बिल्ली", "..", "twin", "twin", "x" * 400]
    run_id = dm.log(a_result_with_classes(names))
    assert sum(key.startswith("val/AP/") for key in store.get_run(run_id).data.metrics) == 9
    assert not warnings_in(caplog)


def test_1200_classes_are_logged_for_the_last_step_only(store, caplog):
    run_id, result = new_run(store), a_result_with_classes(f"class {n}" for n in range(1200))
    for _ in range(2):
        dm.log(result, run_id=run_id, synchronous=False)
    dm.finish(run_id)
    assert sum(key.startswith("val/AP/") for key in store.get_run(run_id).data.metrics) == 1200
    assert steps(store, run_id, "val/AP/class 1199") == [1]
    assert not warnings_in(caplog)


def test_without_a_run_one_is_started_announced_and_ended(store, capsys):
    run_id = dm.log(a_result())
    assert dm.log(a_result(), run_id=run_id) == dm.log(a_result()) == run_id
    assert mlflow.active_run() is None
    dm.finish()

    run, printed = only_run(store).info, capsys.readouterr()
    assert (run.run_id, run.status, steps(store, run_id)) == (run_id, "FINISHED", [0, 1, 2])
    assert run.end_time > run.start_time
    assert printed.err.count(run.run_name) == printed.err.count(f"runs/{run_id}") == 1
    assert printed.out == ""


@pytest.mark.parametrize(("ending", "status"), [("", "FINISHED"), ("1 / 0", "FAILED")])
def test_exit_finishes_the_run(store, ending, status):
    start_script(f"dm.log(a_result(), step=3, synchronous=False); {ending}").communicate()
    run = only_run(store)
    assert run.info.status == status
    assert CURVE in run.data.metrics
    assert picture_steps(store, run.info.run_id) == [3]


def test_no_evaluation_is_lost_to_a_finish_on_another_thread(store, caplog):
    run_id, result = new_run(store), a_result()

    def log_all():
        for _ in range(6):
            dm.log(result, run_id=run_id, synchronous=False)
            time.sleep(0.05)

    (thread := threading.Thread(target=log_all)).start()
    while thread.is_alive():
        dm.finish(run_id)
    dm.finish(run_id)
    assert steps(store, run_id) == [*range(6)]
    assert dm.load(run_id).source.step == 5
    assert not warnings_in(caplog)


def test_a_failing_plugin_is_named_once_and_the_rest_is_logged(store, caplog):
    def sound(result):
        return dm.Findings(scalars={"images": len(result.truth.images), "nan": float("nan")})

    with plugin("broken", analyze=lambda: 1 / 0), plugin("sound", analyze=sound):
        for _ in range(2):
            dm.log(a_result(), synchronous=False)
        dm.finish()

    run = only_run(store)
    (warning,) = warnings_in(caplog)
    assert "'broken'" in warning
    assert "ZeroDivisionError" in warning
    assert history(store, run.info.run_id, "val/images") == [(0, 4), (1, 4)]
    assert "val/nan" not in run.data.metrics
    assert "val_pr_curves.png" in artifacts(store, run.info.run_id)


def test_slow_pictures_are_thinned_but_scalars_and_the_last_pictures_never(remote_store):
    run_id, drawing, released = new_run(remote_store), threading.Event(), threading.Event()

    def draw_slowly():
        drawing.set()
        released.wait(30)
        return Figure((1, 1))

    with plugin("slow", analyze=lambda: dm.Findings(figures={"slow": draw_slowly})):
        began = time.monotonic()
        for step in range(20):
            dm.log(a_result(), run_id=run_id, step=step, synchronous=False)
            drawing.wait(10)
        assert time.monotonic() - began < 10
        released.set()
        dm.finish(run_id)
    assert steps(remote_store, run_id) == [*range(20)]
    assert picture_steps(remote_store, run_id) == [0, 19]


@pytest.mark.parametrize(
    "options", [{"step": 1.5}, {"step": 2**63}, {"prefix": "a@b"}, {"score_threshold": "high"}]
)
def test_bad_options_are_refused_before_anything_is_logged(store, tmp_path, options):
    with pytest.raises(dm.InputError, match=f"{next(iter(options))} is"):
        dm.log(a_result(), **options)
    assert not (tmp_path / "spool").exists()
