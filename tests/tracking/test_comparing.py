import io
from pathlib import Path

import mlflow
import pytest

import mlflow_detmetrics as dm
from tests.tracking.registry import a_run
from tests.tracking.runs import a_result, artifacts


def test_runs_compare_as_their_results_do_and_the_steps_are_named(store):
    poor, fair, good = (a_result(found, images=20) for found in (2, 8, 18))
    runs = a_run(store, poor), a_run(store, poor, good, fair)
    store.update_run(runs[0], name="small")
    store.update_run(runs[1], name="large")

    assert dm.compare(*runs).summary == dm.compare(poor, fair).summary
    verdict = dm.compare(*runs, step="best").verdict
    assert "large at step 1 is significantly better than small at step 0" in verdict

    store.update_run(runs[1], name="small")
    names = tuple(f"small ({runs[at][:8]}) at step {step}" for at, step in enumerate([0, 2]))
    assert dm.compare(*runs, resamples=1).names == names


def test_the_table_and_picture_are_logged_to_the_candidate(store):
    baseline, candidate = a_run(store, a_result(1)), a_run(store, a_result(3))
    comparison = dm.compare(baseline, candidate, resamples=20, log=True)

    folder = f"detmetrics/val/comparisons/{baseline}"
    names = {"comparison.html", "comparison.png", "comparison.txt", "differences.json"}
    assert artifacts(store, candidate, folder) == names
    table = mlflow.load_table(f"{folder}/differences.json", [candidate]).set_index("metric")
    assert table.delta["AP/cat"] == pytest.approx(comparison.per_class["cat"].delta)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"images": 5}, "the truth differs: they have 4 and 5 images"),
        ({"iou_thresholds": [0.5]}, "the settings differ: iou_thresholds"),
        ({"max_detections": 300}, r"max_detections is \[1, 10, 100\] and \[1, 10, 300\]"),
    ],
)
def test_a_refusal_says_what_differs(other, message):
    with pytest.raises(dm.InputError, match=message):
        dm.compare(a_result(), a_result(**other))


def test_only_results_and_runs_are_taken():
    with pytest.raises(dm.InputError, match=r"candidate is None.* or a run's id"):
        dm.compare(a_result(), None)
    with pytest.raises(dm.InputError, match="log=True"):
        dm.compare(a_result(), a_result(), log=True)


def test_the_logged_table_keeps_names_that_the_console_cannot_show(store, monkeypatch):
    baseline, candidate = a_run(store, a_result(1)), a_run(store, a_result(3))
    store.update_run(candidate, name="猫")
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    dm.compare(baseline, candidate, resamples=2, log=True)
    path = f"detmetrics/val/comparisons/{baseline}/comparison.txt"
    assert "猫".encode() in Path(store.download_artifacts(candidate, path)).read_bytes()
