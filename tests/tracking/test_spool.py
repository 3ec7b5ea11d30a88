import json
import os
import shutil
import stat
import struct
import tempfile
from pathlib import Path

import mlflow
import msgspec
import pytest

import mlflow_detmetrics as dm
from mlflow_detmetrics.tracking.delivery.spool import spool_folder
from tests.support.server import free_port, gateway
from tests.tracking.runs import (
    a_result,
    artifacts,
    history,
    new_run,
    picture_steps,
    start_script,
    steps,
    sync,
    warnings_in,
)

FORMAT_1 = Path(__file__).with_name("spool-format-1")


@pytest.fixture
def old_run(store):
    """The id of a run for which a queue in format 1 is waiting."""
    (path,) = shutil.copytree(FORMAT_1, spool_folder()).glob("*/address.json")
    place = {"tracking_uri": store.tracking_uri, "run_id": new_run(store)}
    path.write_text(json.dumps(json.loads(path.read_text()) | place))
    return place["run_id"]


def test_a_spool_in_format_1_is_delivered(store, old_run):
    synced = sync()
    assert (synced.exit_code, synced.stdout) == (0, "Delivered 3 uploads.\n")
    assert history(store, old_run) == [(7, 0.25)]
    assert history(store, old_run, "val/pr_curve/IoU_50") == [(0, 1), (1, 0.5)]
    assert picture_steps(store, old_run) == [7]
    assert artifacts(store, old_run, "detmetrics/val") == {"notes.txt", "summary.json"}
    assert store.get_run(old_run).info.status == "FINISHED"


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "damaged"), (msgspec.msgpack.encode({"version": 99}), "upgrade mlflow-detmetrics")],
)
def test_an_upload_that_cannot_be_read_is_kept_and_blocks_nothing(store, old_run, content, message):
    (queue,) = spool_folder().iterdir()
    (queue / "0-0-kept.parcel").write_bytes(content)
    synced = sync()
    assert synced.exit_code == 3
    assert message in synced.stderr
    assert steps(store, old_run) == [7]
    assert (queue / "0-0-kept.parcel").read_bytes() == content


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_the_spool_is_private(store):
    dm.log(a_result())
    folders = [spool_folder(), *spool_folder().iterdir()]
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in folders] == [0o700, 0o700]


def test_sync_leaves_a_running_job_its_queue(store, caplog):
    run_id = dm.log(a_result())
    assert sync().exit_code == 0
    dm.log(a_result())
    assert steps(store, run_id) == [0, 1]
    assert not warnings_in(caplog)


def test_a_temporary_folder_stands_in_for_an_unwritable_spool(store, caplog, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    spool_folder().touch()
    run_id = dm.log(a_result())
    (warning,) = warnings_in(caplog)
    assert "MLFLOW_DETMETRICS_SPOOL" in warning
    assert steps(store, run_id) == [0]


def test_with_nowhere_to_write_the_numbers_still_arrive(store, caplog, monkeypatch):
    spool_folder().touch()
    monkeypatch.setattr(tempfile, "tempdir", str(spool_folder()))
    run_id = dm.log(a_result())
    assert steps(store, run_id) == [0]
    assert "waits in memory" in warnings_in(caplog)[0]


def test_an_old_ending_does_not_replace_that_of_the_resumed_run(store, old_run):
    store.set_terminated(old_run, "FAILED")
    assert sync().exit_code == 0
    assert store.get_run(old_run).info.status == "FAILED"


def test_an_address_that_a_cleaner_removes_is_written_again(store):
    run_id = dm.log(a_result())
    (address,) = spool_folder().glob("*/address.json")
    address.unlink()
    dm.log(a_result())
    assert json.loads(address.read_text())["run_id"] == run_id


def test_a_spool_that_vanishes_in_mid_run_is_made_again(store, caplog):
    run_id = dm.log(a_result())
    shutil.rmtree(spool_folder())
    dm.log(a_result())
    assert steps(store, run_id) == [0, 1]
    assert not warnings_in(caplog)


def test_a_changed_digit_is_not_delivered(remote_store, shared_server):
    run_id, port, result = new_run(remote_store), free_port(), a_result()
    mlflow.set_tracking_uri(f"http://127.0.0.1:{port}")
    start_script(f"import os; dm.log(a_result(), run_id={run_id!r}); os._exit(1)").communicate()
    (numbers,) = spool_folder().glob("*/0-*")
    right, wrong = (struct.pack(">d", value) for value in (result.summary["mAP"], 0.99))
    assert right in numbers.read_bytes()
    numbers.write_bytes(numbers.read_bytes().replace(right, wrong))
    with gateway(shared_server, port=port):
        synced = sync()
    assert (synced.exit_code, steps(remote_store, run_id)) == (3, [])
    assert "checksum does not match" in synced.stderr


def test_uploads_that_have_lost_their_address_are_reported(old_run):
    next(spool_folder().glob("*/address.json")).unlink()
    synced = sync()
    assert synced.exit_code == 3
    assert "cannot be read" in synced.stderr
