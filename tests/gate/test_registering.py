import json
import os
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

import mlflow
import pytest

import mlflow_detmetrics as dm
from mlflow_detmetrics.gate.entry import Offer
from mlflow_detmetrics.gate.registering import register_result
from mlflow_detmetrics.tracking.client.address import Address
from mlflow_detmetrics.tracking.client.store import connected
from mlflow_detmetrics.tracking.loading import load_from, read_history
from tests.tracking.registry import a_run, add_evaluation, holder, some_weights, submit, versions
from tests.tracking.runs import a_result, new_run, plugin

GATE = dm.Gate("detector", at_least={"mAP": 0.5}, alias="champion")


@pytest.fixture(params=["store", "remote_store"])
def any_store(request):
    return request.getfixturevalue(request.param)


def everything():
    with closing(sqlite3.connect("mlflow.db")) as database:
        return list(database.iterdump()), sorted(Path("mlruns").rglob("*"))


def test_weights_from_any_place_are_registered_and_download(any_store, tmp_path):
    client, weights, name = any_store, some_weights(), uuid.uuid4().hex
    run_id, gate = a_run(client, a_result()), dm.Gate(name, alias="champion")
    (folder := tmp_path / "checkpoint").mkdir()
    (folder / weights.name).write_bytes(weights.read_bytes())
    (folder / "config.json").write_text("{}")
    client.log_artifact(run_id, weights, "saved")
    experiment_id = client.get_run(run_id).info.experiment_id
    of_another_run, of_no_run = (
        client.create_logged_model(experiment_id, source_run_id=origin)
        for origin in (new_run(client), None)
    )
    for logged in (of_another_run, of_no_run):
        client.log_model_artifact(logged.model_id, str(weights))
    models = weights, folder, f"runs:/{run_id}/saved", of_another_run.model_uri

    mlflow.set_tracking_uri(f"sqlite:///{tmp_path / 'unused.db'}")
    with connected(Address(tracking_uri=client.tracking_uri)) as own:
        result = load_from(own, *read_history(own, run_id, "val"), "last")
        decisions = [
            register_result(own, gate, result, result.source, Offer(each)) for each in models
        ]
    assert not (tmp_path / "unused.db").exists()

    mlflow.set_tracking_uri(client.tracking_uri)
    decisions += [dm.register(gate, run_id, u) for u in (of_no_run.model_uri, f"models:/{name}/1")]
    assert [int(each.version) for each in decisions] == [1, 2, 3, 4, 5, 6]
    for version in range(1, 7):
        assert client.get_model_version(name, version).tags["detmetrics.run_id"] == run_id
        uri, copy = f"models:/{name}/{version}", tmp_path / str(version)
        mlflow.artifacts.download_artifacts(uri, dst_path=str(copy))
        assert (copy / weights.name).read_bytes() == weights.read_bytes()


def test_one_file_is_found_by_its_uri(any_store):
    run_id, weights = a_run(any_store, a_result()), some_weights().rename("my weights.pt")
    any_store.log_artifact(run_id, weights)
    logged = any_store.create_logged_model(os.environ["MLFLOW_EXPERIMENT_ID"], "net", run_id)
    any_store.log_model_artifact(logged.model_id, str(weights))
    dm.register(dm.Gate(name := uuid.uuid4().hex, alias="best"), run_id, weights)
    assert dm.register(GATE, run_id, f"models:/{name}@best", dry_run=True).passed
    for folder in (
        f"runs:/{run_id}",
        f"runs:/{run_id}/net",
        f"models:/{name}/1",
        Path.cwd().as_uri(),
    ):
        assert dm.register(GATE, run_id, f"{folder}/{weights}", dry_run=True).passed
        with pytest.raises(dm.InputError, match="no model at"):
            dm.register(GATE, run_id, f"{folder}/absent.pt")


def test_an_mlflow_model_loads_after_it_is_registered(any_store):
    Path("model.py").write_text(
        "import mlflow\n"
        "def double(model_input: list[int]): return model_input * 2\n"
        "mlflow.models.set_model(double)"
    )
    run_id, name = a_run(any_store, a_result()), uuid.uuid4().hex
    with mlflow.start_run(run_id):
        logged = mlflow.pyfunc.log_model(name="model", python_model="model.py", pip_requirements=[])
    for uri in (logged.model_uri, f"runs:/{run_id}/model"):
        version = dm.register(dm.Gate(name), run_id, uri).version
        assert mlflow.pyfunc.load_model(f"models:/{name}/{version}").predict([1]) == [1, 1]


@pytest.mark.parametrize(("found", "outcome"), [(1, "failed"), (3, "passed")])
def test_the_decision_is_stored_on_the_run(store, found, outcome):
    run_id = a_run(store, a_result(found))
    gate = dm.Gate("detector", at_least={"AP/cat": 0.1, "mAP": 0.5}, options={"token": "hunter2"})
    with plugin("audit", check=lambda gate: [] if gate.options["token"] else None):
        decision = dm.register(gate, run_id, some_weights())

    assert decision.passed == (outcome == "passed") == bool(versions(store))
    assert decision.reasons[0].startswith("AP/cat" if decision.passed else "mAP")
    tags = store.get_run(run_id).data.tags
    assert tags["detmetrics.val.gate.detector"] == outcome
    assert tags["detmetrics.val.gate.detector.reasons"] == " ".join(decision.reasons)
    record = mlflow.artifacts.load_text(f"runs:/{run_id}/detmetrics/val/gate/detector.json")
    assert json.loads(record)["reasons"] == decision.reasons
    assert "hunter2" not in record


def test_a_version_is_tagged_with_its_steps_numbers_and_is_made_once(store):
    best, weights = a_result(4), some_weights()
    run_id = a_run(store, a_result(0), best, a_result(1))
    with pytest.raises(dm.InputError, match="has 3 evaluations"):
        dm.register(GATE, run_id, weights)
    assert not dm.register(GATE, run_id, weights, step="last").passed

    first, again = (dm.register(GATE, run_id, weights, step=step) for step in ("best", 1))
    assert (first.alias_moved, again.alias_moved, again.version) == (True, False, first.version)
    assert versions(store) == [1]
    version = store.get_model_version("detector", 1)
    assert (version.run_id, version.tags["detmetrics.step"]) == (run_id, "1")
    assert float(version.tags["detmetrics.mAP"]) == best.summary["mAP"]
    assert version.tags["detmetrics.fingerprint"] == best.truth.fingerprint


def test_weights_do_not_pass_on_other_numbers_of_the_same_step(store):
    run_id, weights = a_run(store, a_result(4)), some_weights()
    add_evaluation(store, run_id, a_result(4), 0, roles=["checkpoint"])
    assert dm.register(GATE, run_id, weights, dry_run=True).passed
    add_evaluation(store, run_id, a_result(1), 0)

    for step, message in [(None, "has 2 evaluations"), (0, "2 different evaluations at step 0")]:
        with pytest.raises(dm.InputError, match=message):
            dm.register(GATE, run_id, weights, step=step)
    assert not dm.register(GATE, run_id, weights, step="last").passed
    assert versions(store) == []


def test_a_dry_run_writes_nothing(store):
    run_id, weights = a_run(store, a_result(3)), some_weights()
    before = everything()
    decision = dm.register(GATE, run_id, weights, dry_run=True)

    assert (decision.passed, decision.version, decision.alias_moved) == (True, None, False)
    assert "champion would move" in str(decision)
    assert everything() == before


def test_what_cannot_be_found_is_bad_input_and_writes_nothing(store):
    run_id, weights = a_run(store, a_result(3)), some_weights()
    Path("empty.pt").touch()
    hollow = store.create_logged_model(store.get_run(run_id).info.experiment_id).model_id
    before = everything()
    for gate, model, message in [
        (GATE, "absent.pt", "no weights at 'absent.pt'"),
        (GATE, "empty.pt", "missing or empty"),
        (GATE, "", "model is ''"),
        (GATE, None, "model is None"),
        (GATE, f"runs:/{run_id}/absent", "no model at"),
        (GATE, "models:/m-absent", "no model at"),
        (GATE, f"models:/{hollow}", "has no files"),
        (dm.Gate("detector", at_least={"AP/cats": 0}), weights, "Did you mean 'cat'"),
        ("detector", weights, "Give a Gate"),
    ]:
        with pytest.raises(dm.InputError, match=message):
            dm.register(gate, run_id, model)
    assert everything() == before


def test_a_name_with_quotes_is_only_a_name(any_store):
    gate = dm.Gate("""Ann's "best" `猫` 100%""", alias="champion")
    run_id, weights = a_run(any_store, a_result(2)), some_weights()
    assert [int(dm.register(gate, run_id, weights).version) for _ in range(2)] == [1, 1]
    assert submit(any_store, gate, a_result(3)).alias_moved
    assert holder(any_store, gate.name) == 2
