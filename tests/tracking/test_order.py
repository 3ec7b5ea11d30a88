"""An evaluation's place in its run does not depend on when, or how often, it arrives."""

import json
import random
import time
from unittest import mock

import mlflow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from mlflow_detmetrics.tracking.delivery.sender import Sender
from mlflow_detmetrics.tracking.delivery.spool import spool_folder
from mlflow_detmetrics.tracking.delivery.uploads import Checkpoint, Numbers
from tests.support.server import gateway
from tests.tracking.runs import (
    a_result,
    artifacts,
    caption_of,
    history,
    new_run,
    start_script,
    sync,
    warnings_in,
)

FAULTS = [
    (401, {"error_code": "UNAUTHENTICATED", "message": "The token has expired."}),
    (403, {"message": "Forbidden"}),
    (400, {"error_code": "QUOTA_EXCEEDED", "message": "Full."}),
    (404, {"error_code": "RESOURCE_DOES_NOT_EXIST", "message": "No such run."}),
    500,
    502,
]
JOB = """
    import sys
    for line in sys.stdin:
        found, is_kept = map(int, line.split())
        dm.log(a_result(found, images=30), checkpoint=bool(is_kept), synchronous=False)
        print("logged")
"""


def mean_ap(found):
    return a_result(found, images=30).summary["mAP"]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.none() | st.integers(0, 4), st.integers(0, 3)), max_size=6), st.data())
def test_any_order_of_arrival_gives_the_run_that_prompt_arrival_gives(store, logged, data):
    uploads = [
        Numbers(
            prefix="val",
            timestamp=at,
            step=step,
            fingerprint="one truth",
            mean_ap=score / 4,
            metrics={"mAP": score / 4},
        )
        for at, (step, score) in enumerate(logged, 1)
    ]

    def outcome(order, *, waits_in_spool):
        run_id, waiting = new_run(store), list(uploads)
        for upload in order:
            run = store.get_run(run_id)
            Sender(store, run, waiting if waits_in_spool else [upload]).send(run, upload)
            waiting = [each for each in waiting if each is not upload or each in order[-2:]]
        run = store.get_run(run_id).data
        best = dict(history(store, run_id, "val/best/mAP"))
        return history(store, run_id), best, run.metrics, run.tags | {"mlflow.runName": ""}

    shuffled = data.draw(st.permutations(uploads))
    with_repeats = shuffled + shuffled[:2]
    assert outcome(with_repeats, waits_in_spool=True) == outcome(uploads, waits_in_spool=False)


@pytest.mark.parametrize("seed", range(3))
def test_random_refusals_outages_and_kills_lose_and_reorder_nothing(
    remote_store, shared_server, monkeypatch, seed
):
    story, chance = random.Random(seed), random.Random(seed)
    run_id, weather, logged, kept = new_run(remote_store), {"is": "fine"}, [], None

    def verdict(request):
        if weather["is"] == "down" or (weather["is"] == "no files" and request.command == "PUT"):
            return 503
        if weather["is"] == "flaky" and chance.random() < 0.3:
            if chance.random() < 0.3:
                request.forward()  # It takes effect, and the answer is lost.
            return chance.choice(FAULTS)
        return None

    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("MLFLOW_RUN_ID", run_id)
    with gateway(shared_server, verdict=verdict) as uri:
        mlflow.set_tracking_uri(uri)
        for signal in ("kill", "terminate", "kill"):
            with start_script(JOB) as job:
                for at in range(4):
                    weather["is"] = story.choice(["fine", "flaky", "flaky", "down", "no files"])
                    # The last of each job may lose its evidence, so it is neither best nor kept.
                    is_in_hand = at == 3
                    found = 0 if is_in_hand else story.randrange(1, 30)
                    is_kept = not is_in_hand and (kept is None or story.random() < 0.4)
                    print(found, int(is_kept), file=job.stdin, flush=True)
                    assert job.stdout.readline() == "logged\n"
                    kept = len(logged) if is_kept else kept
                    logged.append(mean_ap(found))
                    time.sleep(story.choice([0, 0, 0.3, 1]))
                getattr(job, signal)()
            if story.random() < 0.5:
                weather["is"] = "flaky"
                sync()
        weather["is"] = "fine"
        synced = sync()
        assert synced.exit_code == 0, synced.output

        assert history(remote_store, run_id) == list(enumerate(logged))
        best_so_far = [max(logged[: at + 1]) for at in range(len(logged))]
        assert history(remote_store, run_id, "val/best/mAP") == list(enumerate(best_so_far))
        for slot, step in (("best", logged.index(max(logged))), ("checkpoint", kept)):
            result = dm.load(run_id, step=slot)
            assert (result.source.step, result.summary["mAP"]) == (step, logged[step])
        held = json.loads(remote_store.get_run(run_id).data.tags["detmetrics.val.evidence.last"])
        assert held["step"] >= len(logged) - 2
        assert dm.load(run_id, step=held["step"]).summary["mAP"] == logged[held["step"]]
        assert "val_report.html" in artifacts(remote_store, run_id)
        assert f"step {kept}, the kept checkpoint" in caption_of(run_id, "val_pr_curves.png")
        assert not list(spool_folder().iterdir())


def test_an_evaluation_that_is_refused_keeps_its_place(remote_store, shared_server, caplog):
    run_id, refused = new_run(remote_store), [repr(mean_ap(25)).encode()]

    def verdict(request):
        is_refused = b'"val/mAP"' in request.body
        value = is_refused and json.loads(request.body)["metrics"][0]["value"]
        return FAULTS[1] if repr(value).encode() in refused else None

    with gateway(shared_server, verdict=verdict) as uri:
        mlflow.set_tracking_uri(uri)
        for found in (5, 25, 10):
            dm.log(a_result(found, images=30), run_id=run_id)
        dm.finish()
        assert history(remote_store, run_id) == [(0, mean_ap(5)), (2, mean_ap(10))]
        assert ["Forbidden" in each for each in warnings_in(caplog)] == [True]
        refused.clear()
        assert sync().exit_code == 0
        assert history(remote_store, run_id) == list(enumerate(map(mean_ap, (5, 25, 10))))
        assert [dm.load(run_id, step=step).source.step for step in ("best", "last")] == [1, 2]


@pytest.mark.parametrize("key", [b"val/AP/", b"val/accuracy"])
def test_a_key_that_the_database_refuses_holds_up_no_other(
    remote_store, shared_server, caplog, key
):
    run_id, began = new_run(remote_store), time.monotonic()
    with gateway(shared_server, verdict=lambda r: 500 if key in r.body else None) as uri:
        mlflow.set_tracking_uri(uri)
        for found in (5, 25):
            dm.log(a_result(found, images=30), run_id=run_id, synchronous=False)
        dm.finish()
    assert time.monotonic() - began < 60  # MLflow's own retries would take minutes.
    assert history(remote_store, run_id) == [(0, mean_ap(5)), (1, mean_ap(25))]
    assert [len(history(remote_store, run_id, f"val/{k}")) for k in ("f1", "AP_50/cat")] == [2, 2]
    assert ["500" in each for each in warnings_in(caplog)] == [True]


def test_a_run_is_started_once_although_the_answer_is_lost(
    remote_store, shared_server, monkeypatch
):
    lost = []

    def verdict(request):
        if request.path.endswith("runs/create") and not lost:
            lost.append(request.forward())
            return 502
        return None

    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with gateway(shared_server, verdict=verdict) as uri:
        mlflow.set_tracking_uri(uri)
        dm.log(a_result())
        dm.finish()
    (run,) = mlflow.MlflowClient(shared_server.uri).search_runs(
        [json.loads(lost[0][1])["run"]["info"]["experiment_id"]]
    )
    assert (run.info.status, run.data.metrics["val/recall"]) == ("FINISHED", 0.5)


def test_points_that_other_code_logs_under_our_key_are_not_ours(store):
    run_id = new_run(store)
    dm.log(a_result(2), run_id=run_id, step=0)
    store.log_metric(run_id, "val/mAP", 0.99, step=500)
    dm.log(a_result(3), run_id=run_id, step=1)
    assert [dm.load(run_id, step=step).source.step for step in ("best", "last")] == [1, 1]


def test_a_job_whose_clock_is_behind_still_follows_the_one_that_it_resumes(store):
    run_id, in_an_hour = new_run(store), int(1000 * (time.time() + 3600))
    ahead = Numbers(prefix="val", timestamp=in_an_hour, metrics={"mAP": 0.1}, mean_ap=0.1)
    for upload in ahead, Checkpoint(prefix="val", timestamp=in_an_hour, fingerprint="some", step=0):
        with mock.patch("time.time_ns", return_value=in_an_hour * 10**6):
            Sender(store, store.get_run(run_id), [upload]).send(store.get_run(run_id), upload)
    dm.log(a_result(), run_id=run_id, checkpoint=True)
    assert [dm.load(run_id, step=step).source.step for step in ("last", "checkpoint")] == [1, 1]


def test_processes_that_log_in_one_millisecond_are_told_apart(store):
    run_id = new_run(store)
    for step, value in ((0, 0.8), (1, 0.2)):
        common = {"prefix": "val", "timestamp": 7, "fingerprint": "one truth", "step": step}
        upload = Numbers(metrics={"mAP": value}, mean_ap=value, **common)
        Sender(store, store.get_run(run_id), [upload]).send(store.get_run(run_id), upload)
    assert history(store, run_id) == [(0, 0.8), (1, 0.2)]
    assert json.loads(store.get_run(run_id).data.tags["detmetrics.val.best"])["step"] == 0


def test_a_lower_step_does_not_displace_those_that_were_left_to_us(store):
    run_id = new_run(store)
    for steps in ([None, None], [None, 1]):
        for step in steps:
            dm.log(a_result(1 if step else 3), run_id=run_id, step=step, synchronous=False)
        dm.finish()
    assert dm.load(run_id).source.step == 2
    assert caption_of(run_id, "val_errors.png").endswith("step 2")
