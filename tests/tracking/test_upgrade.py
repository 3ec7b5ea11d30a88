"""Runs, spools and champions that release 0.1.0 really wrote: its code is taken from Git."""

import io
import os
import subprocess
import sys
import tarfile
import textwrap
from pathlib import Path

import mlflow
import pytest

import mlflow_detmetrics as dm
from mlflow_detmetrics.tracking.delivery.spool import spool_folder
from tests.support.server import free_port, gateway
from tests.tracking.registry import submit
from tests.tracking.runs import (
    a_result,
    artifacts,
    caption_of,
    history,
    new_run,
    picture_steps,
    steps,
    sync,
    warnings_in,
)

RELEASE = "8153306"
ROOT = Path(__file__).resolve().parents[2]
PRELUDE = """
import os, mlflow, mlflow_detmetrics as dm
from tests.support.scenes import a_truth, an_object, found_exactly
assert not hasattr(dm.Decision, "images")
def a_result(found):
    objects = [an_object(image=image) for image in range(4)]
    return dm.evaluate(a_truth(objects, classes={1: "cat"}), found_exactly(objects[:found]))
"""


@pytest.fixture(scope="module")
def run_release(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this copy of the project lacks the Git history of release 0.1.0")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")

    def run(code):
        command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
        environment = os.environ | {"PYTHONPATH": str(folder)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    return run


def test_its_run_opens_and_resumes_and_its_champion_is_compared(store, run_release, caplog):
    run_id, gate = new_run(store), dm.Gate("pets", alias="champion", max_class_drop=0.3)
    Path("weights.pt").write_text("simulated weights")
    run_release(f"""
        for found in (2, 3, 1):
            dm.log(a_result(found), run_id={run_id!r}, checkpoint=found == 2)
        dm.finish()
        gate = dm.Gate("pets", alias="champion")
        assert dm.register(gate, {run_id!r}, "weights.pt", step="checkpoint").alias_moved
    """)
    roles = "checkpoint", "best", "last"
    assert [dm.load(run_id, step=role).source.step for role in roles] == [0, 1, 2]
    again = dm.register(gate, run_id, "weights.pt", step="checkpoint")
    assert (again.version, again.alias_moved) == (1, False)
    decisions = [submit(store, gate, a_result(found)) for found in (0, 2, 3)]
    outcomes = [(each.passed, each.alias_moved) for each in decisions]
    assert outcomes == [(False, False), (True, False), (True, True)]

    dm.log(a_result(2), run_id=run_id)
    dm.finish()
    assert [dm.load(run_id, step=role).source.step for role in roles] == [0, 1, 3]
    assert history(store, run_id, "val/best/mAP")[-1] == (3, a_result(3).summary["mAP"])
    assert caption_of(run_id, "val_errors.png").endswith("step 0, the kept checkpoint")
    assert not warnings_in(caplog)


def test_its_spool_is_delivered_whole(remote_store, shared_server, run_release):
    run_id, port = new_run(remote_store), free_port()
    run_release(f"dm.log(a_result(1), run_id={run_id!r}, checkpoint=True); os._exit(0)")
    mlflow.set_tracking_uri(f"http://127.0.0.1:{port}")
    run_release(f"""
        for found in (2, 4, 3):
            dm.log(a_result(found), run_id={run_id!r}, checkpoint=found == 2)
        dm.log(a_result(1), run_id={run_id!r}, prefix="test/night")
    """)
    with gateway(shared_server, port=port):
        with pytest.raises(dm.InputError, match="no evidence of step 1"):
            dm.load(run_id, step="checkpoint")
        assert sync().exit_code == 0
        roles = "checkpoint", "best", "last"
        assert [dm.load(run_id, step=role).source.step for role in roles] == [1, 2, 3]
        assert dm.load(run_id, prefix="test/night").source.step == 0
        assert caption_of(run_id, "val_errors.png").endswith("step 1, the kept checkpoint")
    assert steps(remote_store, run_id) == picture_steps(remote_store, run_id) == [0, 1, 2, 3]
    assert {"test_night_report.html", "test_night_errors.png"} <= artifacts(remote_store, run_id)
    assert "per_image.json" in artifacts(remote_store, run_id, "detmetrics/test/night")
    assert len(history(remote_store, run_id, "test/night/pr_curve/IoU_50")) == 101
    assert not list(spool_folder().iterdir())
