"""Jobs that are killed, crash, fork, use threads, or run out of disk."""

import os
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import mlflow
import pytest

import mlflow_detmetrics as dm
from mlflow_detmetrics.tracking.delivery.spool import spool_folder
from mlflow_detmetrics.tracking.open_runs import open_runs
from tests.support.server import free_port, gateway
from tests.tracking.registry import some_weights
from tests.tracking.runs import (
    a_result,
    artifacts,
    caption_of,
    history,
    new_run,
    only_run,
    picture_steps,
    start_script,
    steps,
    sync,
    wait_until,
    warnings_in,
)

posix_only = pytest.mark.skipif(os.name == "nt", reason="Windows has no fork or file size limit")


def run_script(code):
    with start_script(code) as job:
        _, errors = job.communicate(timeout=120)
    return job.returncode, errors


def test_sync_writes_the_report_of_a_killed_jobs_checkpoint(store):
    run_id = new_run(store)
    run_script(f"""
        import os
        for step, found in enumerate((1, 3, 4, 2)):
            options = dict(checkpoint=step < 2, score_threshold=0.25, synchronous=False)
            dm.log(a_result(found), run_id={run_id!r}, **options)
        os._exit(1)
    """)
    assert sync().exit_code == 0
    assert steps(store, run_id) == [0, 1, 2, 3]
    assert [dm.load(run_id, step=slot).source.step for slot in ("checkpoint", "best")] == [1, 2]
    report = mlflow.artifacts.load_text(f"runs:/{run_id}/val_report.html")
    assert "val, step 1, the kept checkpoint" in report
    assert dict(history(store, run_id, "val/pr_curve/IoU_50"))[75] == 1
    table = mlflow.load_table("detmetrics/val/per_class.json", run_ids=[run_id])
    assert table[["TP", "score_threshold"]].to_numpy().tolist() == [[3, 0.25]]


def test_the_gate_waits_for_a_checkpoint_that_is_still_in_the_spool(remote_store, shared_server):
    run_id, port, gate = new_run(remote_store), free_port(), dm.Gate("waits", at_least={"mAP": 0.9})
    dm.log(a_result(4), run_id=run_id, checkpoint=True)
    dm.finish()
    mlflow.set_tracking_uri(f"http://127.0.0.1:{port}")
    run_script(f"import os; dm.log(a_result(1), run_id={run_id!r}, checkpoint=True); os._exit(1)")

    with gateway(shared_server, port=port):
        for step in ("checkpoint", "last"):
            with pytest.raises(dm.InputError, match=r"no evidence of step 1.*detmetrics sync"):
                dm.register(gate, run_id, some_weights(), step=step)
        with pytest.raises(dm.InputError, match="has 2 evaluations"):
            dm.register(gate, run_id, some_weights())
        assert sync().exit_code == 0
        assert not dm.register(gate, run_id, some_weights(), step="checkpoint").passed


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("sys.exit(0)", "FINISHED"),
        ("sys.exit(2)", "FAILED"),
        ("try: 1 / 0\nfinally: dm.finish()", "FAILED"),
        ("try: raise SystemExit\nfinally: dm.finish()", "FINISHED"),
    ],
)
def test_the_status_says_how_the_job_ended(store, ending, status):
    run_script(f"import sys\ndm.log(a_result(), synchronous=False)\n{ending}")
    assert only_run(store).info.status == status


@posix_only
def test_a_child_process_that_crashes_reads_failed(store):
    run_script("""
        import multiprocessing
        def train():
            dm.log(a_result(), synchronous=False)
            raise RuntimeError
        (child := multiprocessing.get_context("fork").Process(target=train)).start()
        child.join()
    """)
    assert only_run(store).info.status == "FAILED"


@posix_only
@pytest.mark.parametrize("fixture", ["store", "remote_store"])
def test_children_that_are_forked_while_the_parent_logs_can_log(request, fixture):
    client = request.getfixturevalue(fixture)
    parent, *children = (new_run(client) for _ in range(4))
    status, errors = run_script(f"""
        import multiprocessing, time
        def train(run_id):
            dm.log(a_result(), run_id=run_id, synchronous=False)
        for run_id, pause in zip({children!r}, (0.05, 0.15, 0.4)):
            dm.log(a_result(), run_id={parent!r}, synchronous=False)
            time.sleep(pause)
            child = multiprocessing.get_context("fork").Process(target=train, args=[run_id])
            child.start()
            child.join()
    """)
    assert status == 0
    assert "MLflow at" not in errors
    assert steps(client, parent) == [0, 1, 2]
    for run_id in children:
        assert steps(client, run_id) == picture_steps(client, run_id) == [0]


def test_a_thread_that_outlives_the_main_one_keeps_its_run(store):
    run_script("""
        import threading
        has_begun = threading.Event()
        def train():
            dm.log(a_result(1), synchronous=False)
            has_begun.set()
            threading.main_thread().join()
            dm.log(a_result(2), synchronous=False)
        threading.Thread(target=train).start()
        has_begun.wait()
    """)
    run = only_run(store).info
    assert (run.status, steps(store, run.run_id)) == ("FINISHED", [0, 1])
    assert caption_of(run.run_id, "val_errors.png").endswith("step 1")


def test_a_thread_can_log_although_nothing_was_loaded_before_the_main_one_ended(store):
    code = """
        import threading, mlflow_detmetrics as dm
        def train():
            threading.main_thread().join()
            box = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 0.9}
            truth = {"images": [{"id": 1}], "annotations": [box], "categories": [{"id": 1}]}
            dm.log(dm.evaluate(truth, [box]), synchronous=False)
        threading.Thread(target=train).start()
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(code)], check=True)
    run = only_run(store).info
    assert (run.status, steps(store, run.run_id)) == ("FINISHED", [0])


def test_threads_without_a_run_log_to_the_main_threads(store):
    with mlflow.start_run() as run, ThreadPoolExecutor(4) as threads:
        ids = set(threads.map(lambda _: dm.log(a_result(), synchronous=False), range(8)))
        dm.finish()
    assert ids == {run.info.run_id}
    assert steps(store, run.info.run_id) == [*range(8)]


def test_a_second_finish_leaves_other_runs_alone(store):
    own, of_worker = dm.log(a_result()), new_run(store)

    def work():
        dm.log(a_result(), run_id=of_worker)
        dm.finish()
        dm.finish()

    (worker := threading.Thread(target=work)).start()
    worker.join()
    with mlflow.start_run():
        dm.log(a_result())
        dm.finish()
        dm.finish()
    assert "val_report.html" in artifacts(store, of_worker)
    assert store.get_run(own).info.status == "RUNNING"
    assert dm.log(a_result()) == own


@posix_only
def test_a_full_disk_loses_no_numbers(remote_store):
    status, errors = run_script("""
        import resource
        dm.log(a_result(1))
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        for found in (2, 3):
            dm.log(a_result(found), synchronous=False)
    """)
    run = only_run(remote_store).info
    assert (status, run.status, steps(remote_store, run.run_id)) == (0, "FINISHED", [0, 1, 2])
    assert "waits in memory" in errors


def test_numbers_wait_neither_for_files_nor_for_another_run(remote_store, shared_server):
    stuck, other, released = new_run(remote_store), new_run(remote_store), threading.Event()

    def verdict(request):
        if request.command == "PUT" and stuck in request.path:
            released.wait(60)

    with gateway(shared_server, verdict=verdict) as uri:
        mlflow.set_tracking_uri(uri)
        for _ in range(3):
            dm.log(a_result(), run_id=stuck, synchronous=False)
            time.sleep(0.3)
        dm.log(a_result(), run_id=other, synchronous=False)
        wait_until(lambda: picture_steps(remote_store, other) == [0], 30)
        wait_until(lambda: steps(remote_store, stuck) == [0, 1, 2], 30)
        assert not artifacts(remote_store, stuck)
        released.set()
        dm.finish()
        assert dm.load(stuck).source.step == 2


def test_data_for_a_run_that_is_not_found_is_kept(remote_store, shared_server, caplog):
    run_id, absent = new_run(remote_store), [(404, {"error_code": "RESOURCE_DOES_NOT_EXIST"})]
    with gateway(shared_server, verdict=lambda request: next(iter(absent), None)) as uri:
        mlflow.set_tracking_uri(uri)
        dm.log(a_result(), run_id=run_id)
        dm.finish()
        assert ["there is no run" in each for each in warnings_in(caplog)] == [True]
        assert sync().exit_code == 3
        absent.clear()
        assert sync().exit_code == 0
        assert dm.load(run_id).source.step == 0


@posix_only
def test_processes_that_log_to_one_run_leave_the_newest_evidence(remote_store):
    run_id = new_run(remote_store)
    status, _ = run_script(f"""
        import multiprocessing
        def evaluate(step):
            dm.log(a_result(4 - abs(step - 2)), run_id={run_id!r}, step=step)
        with multiprocessing.get_context("fork").Pool(3) as pool:
            pool.map(evaluate, range(6), 1)
    """)
    assert (status, steps(remote_store, run_id)) == (0, [*range(6)])
    assert [dm.load(run_id, step=step).source.step for step in ("best", "last")] == [2, 5]


def test_taking_turns_among_many_runs_ends_none_of_ours(store, monkeypatch):
    monkeypatch.setattr(open_runs, "_room", 2)
    own, others = dm.log(a_result()), [new_run(store) for _ in range(3)]
    for run_id in others * 3:
        dm.log(a_result(), run_id=run_id, synchronous=False)
    assert len(open_runs.all()) == 4
    assert dm.log(a_result()) == own
    dm.finish()
    for run_id in others:
        assert steps(store, run_id) == [0, 1, 2]
        assert dm.load(run_id).source.step == 2


def test_the_next_job_says_that_a_killed_one_left_data(store):
    run_script("import os; dm.log(a_result()); os._exit(1)")
    _, errors = run_script("dm.log(a_result())")
    assert f"Run `mlflow-detmetrics sync --spool {spool_folder()}`" in errors
