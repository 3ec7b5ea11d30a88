import base64
import shutil
import time
from contextlib import nullcontext

import mlflow
import pytest

import mlflow_detmetrics as dm
from mlflow_detmetrics.tracking.delivery import spool
from tests.support.server import Server, free_port, gateway
from tests.tracking.runs import (
    a_result,
    new_run,
    only_run,
    picture_steps,
    start_script,
    steps,
    sync,
    wait_until,
    warnings_in,
)

TRAINING = """
    import sys, time
    for line in sys.stdin:
        began = time.monotonic()
        dm.log(a_result(), synchronous=False)
        print(time.monotonic() - began)
"""


def run_epoch(training):
    """The seconds that logging took from the training thread."""
    print(file=training.stdin, flush=True)
    return float(training.stdout.readline())


def seconds_to_log(**options):
    began = time.monotonic()
    dm.log(a_result(), **options)
    return time.monotonic() - began


@pytest.fixture
def own_server(tmp_path, empty_database):
    shutil.copy(empty_database, tmp_path / "server.db")
    server = Server(tmp_path).start()
    yield server
    server.stop()


def test_a_server_that_stops_in_mid_run_costs_one_warning(own_server, use_store, monkeypatch):
    client = use_store(own_server.uri)
    run_id = new_run(client)
    monkeypatch.setenv("MLFLOW_RUN_ID", run_id)
    with start_script(TRAINING) as training:
        run_epoch(training)
        wait_until(lambda: "mlflow.loggedImages" in client.get_run(run_id).data.tags)
        wait_until(lambda: not list(spool.spool_folder().glob("*/[013]-*.parcel")))
        own_server.stop()
        assert max(run_epoch(training) for _ in range(4)) < 2
        own_server.start()
        wait_until(lambda: steps(client, run_id) == [0, 1, 2, 3, 4])
        _, stderr = training.communicate()

    assert training.returncode == 0
    warning, recovery = stderr.splitlines()
    assert "cannot be reached (Connection refused)" in warning
    assert "mlflow-detmetrics sync" in warning
    assert "MLflow is back" in recovery
    assert picture_steps(client, run_id)[-1] == 4


def test_a_hanging_server_holds_up_one_synchronous_log_at_most(remote_store, shared_server, caplog):
    run_id = dm.log(a_result())
    with shared_server.suspended():
        assert seconds_to_log(synchronous=False) < 2
        assert seconds_to_log() < 15
        assert seconds_to_log() < 5
        (warning,) = warnings_in(caplog)
    assert "does not answer" in warning
    wait_until(lambda: steps(remote_store, run_id) == [0, 1, 2, 3])
    assert len(warnings_in(caplog)) == 1


def test_a_server_that_is_down_from_the_start_gets_one_run(remote_store, shared_server, caplog):
    port = free_port()
    mlflow.set_tracking_uri(f"http://127.0.0.1:{port}")
    assert dm.log(a_result()) is None
    assert seconds_to_log() < 5
    with gateway(shared_server, port=port):
        dm.finish()

    run = only_run(remote_store).info
    assert (run.status, steps(remote_store, run.run_id)) == ("FINISHED", [0, 1])
    assert run.start_time == remote_store.get_metric_history(run.run_id, "val/mAP")[0].timestamp
    assert len(warnings_in(caplog)) == 1


def test_sync_delivers_once_what_killed_jobs_left_in_one_spool(remote_store, shared_server):
    port, run_ids = free_port(), [new_run(remote_store) for _ in range(2)]
    mlflow.set_tracking_uri(f"http://127.0.0.1:{port}")
    jobs = [
        start_script(TRAINING.replace("synchronous", f"run_id={run_id!r}, synchronous"))
        for run_id in run_ids
    ]
    try:
        for job in jobs * 3:
            run_epoch(job)
    finally:
        for job in jobs:
            job.kill()
            job.communicate()

    too_early = sync()
    assert (too_early.exit_code, too_early.stderr.count("cannot be reached")) == (3, 1)
    folder = spool.spool_folder()
    unacknowledged = shutil.copytree(folder, folder.with_name("copy"))
    with gateway(shared_server, port=port):
        assert sync().exit_code == 0
        assert sync().stdout == "Nothing is waiting.\n"
        shutil.copytree(unacknowledged, folder, dirs_exist_ok=True)
        assert sync().exit_code == 0
    for run_id in run_ids:
        assert steps(remote_store, run_id) == [0, 1, 2]
        assert steps(remote_store, run_id, "val/best/mAP") == [0, 1, 2]
    assert not list(folder.iterdir())


@pytest.mark.parametrize(("has_started", "status"), [(False, "KILLED"), (True, "RUNNING")])
def test_sync_ends_a_killed_jobs_run_only_if_nobody_can_have_resumed_it(
    remote_store, shared_server, has_started, status
):
    port = free_port()
    mlflow.set_tracking_uri(f"http://127.0.0.1:{port}")
    with start_script(TRAINING.replace("synchronous=False", "")) as job:
        with gateway(shared_server, port=port) if has_started else nullcontext():
            run_epoch(job)
        run_epoch(job)
        job.kill()
    with gateway(shared_server, port=port):
        assert sync().exit_code == 0

    run = only_run(remote_store).info
    assert (run.status, steps(remote_store, run.run_id)) == (status, [0, 1])


def test_a_late_sync_does_not_undo_the_resumed_job(remote_store, shared_server):
    run_id, port = new_run(remote_store), free_port()
    mlflow.set_tracking_uri(f"http://127.0.0.1:{port}")
    dm.log(a_result(4), run_id=run_id, step=1)
    dm.finish()
    mlflow.set_tracking_uri(shared_server.uri)
    dm.log(a_result(1), run_id=run_id, step=2)
    dm.finish()
    with gateway(shared_server, port=port):
        assert sync().exit_code == 0
        wait_until(lambda: not list(spool.spool_folder().iterdir()))

    assert remote_store.get_run(run_id).data.metrics["val/best/mAP"] == pytest.approx(1)
    assert picture_steps(remote_store, run_id) == [1, 2]
    table = mlflow.load_table("detmetrics/val/per_class.json", run_ids=[run_id])
    assert table["TP"].tolist() == [1]


def test_a_deleted_run_is_reported_and_the_next_one_is_logged(remote_store, caplog):
    deleted, following = new_run(remote_store), new_run(remote_store)
    remote_store.delete_run(deleted)
    for run_id in (deleted, deleted, following):
        assert seconds_to_log(run_id=run_id) < 8
    (warning,) = warnings_in(caplog)
    assert f"{deleted} is deleted" in warning
    assert steps(remote_store, following) == [0]


def test_forbidden_uploads_block_no_scalars_and_wait_for_sync(remote_store, shared_server, caplog):
    run_id, forbidden = new_run(remote_store), {"PUT": 403}
    with gateway(shared_server, verdict=lambda request: forbidden.get(request.command)) as uri:
        mlflow.set_tracking_uri(uri)
        for _ in range(3):
            dm.log(a_result(), run_id=run_id)
        (warning,) = warnings_in(caplog)
        assert "403" in warning
        dm.finish()
        assert steps(remote_store, run_id) == [0, 1, 2]
        assert sync().exit_code == 3
        forbidden.clear()
        assert sync().exit_code == 0
    assert picture_steps(remote_store, run_id) == [0, 1, 2]


def test_the_size_cap_drops_only_superseded_pictures(remote_store, shared_server, monkeypatch):
    monkeypatch.setattr(spool, "SIZE_CAP", 0)
    run_id, port = new_run(remote_store), free_port()
    mlflow.set_tracking_uri(f"http://127.0.0.1:{port}")
    for _ in range(3):
        dm.log(a_result(), run_id=run_id)
    dm.finish()
    with gateway(shared_server, port=port):
        assert sync().exit_code == 0
        wait_until(lambda: not list(spool.spool_folder().iterdir()))
    assert steps(remote_store, run_id) == [0, 1, 2]
    assert picture_steps(remote_store, run_id) == [2]


def test_credentials_reach_the_server_and_nothing_else(remote_store, shared_server, capfd, caplog):
    def verdict(request):
        expected = f"Basic {base64.b64encode(b'alice:hunter2').decode()}"
        if request.headers.get("Authorization") != expected:
            return 401
        return 403 if request.command == "PUT" else None

    port = free_port()
    mlflow.set_tracking_uri(f"http://alice:hunter2@127.0.0.1:{port}")
    dm.log(a_result())
    with gateway(shared_server, port=port, verdict=verdict):
        dm.finish()
        synced = sync()

    run = only_run(remote_store)
    spooled = [path.read_bytes() for path in spool.spool_folder().glob("*/*")]
    assert run.info.status == "FINISHED"
    assert "403" in synced.stderr
    assert spooled
    everything = repr([spooled, run.data.tags, capfd.readouterr(), caplog.text, synced.output])
    assert "hunter2" not in everything
    assert "alice" not in everything
