"""Logging and the gate on each back end that docs/backends.md lists."""

import os
import uuid
from pathlib import Path

import mlflow
import pytest
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

import mlflow_detmetrics as dm
from mlflow_detmetrics.tracking.delivery.spool import spool_folder
from tests.support.backends import PASSWORD
from tests.support.server import free_port, gateway
from tests.tracking.registry import a_run, some_weights
from tests.tracking.runs import (
    a_result,
    a_result_with_classes,
    artifacts,
    caption_of,
    history,
    new_run,
    start_script,
    steps,
    sync,
    warnings_in,
)


@pytest.fixture
def postgres_store(use_store, postgres_uri):
    return use_store(postgres_uri)


def an_mlflow_model(folder):
    Path("model.py").write_text(
        "import mlflow\n"
        "class Double(mlflow.pyfunc.PythonModel):\n"
        "    def predict(self, context, model_input, params=None): return model_input * 2\n"
        "mlflow.models.set_model(Double())"
    )
    signature = ModelSignature(Schema([ColSpec("long", "x")]), Schema([ColSpec("long", "x")]))
    mlflow.pyfunc.save_model(
        folder, python_model="model.py", signature=signature, pip_requirements=[]
    )
    return folder


@pytest.mark.parametrize(
    "fixture",
    [
        "file_store",
        "postgres_s3_store",
        "postgres_store",
        "mysql_store",
        "workspace_store",
        "mlflow2_store",
        "write_once_store",
        "unity_catalog",
    ],
)
def test_training_to_champion(request, fixture, caplog, capfd):
    client = request.getfixturevalue(fixture)
    gate = dm.Gate(f"Main.vision.{uuid.uuid4().hex}", at_least={"mAP": 0.2}, alias="the-champion")
    model, decisions = an_mlflow_model("model"), []
    for kept in (2, 1, 3):
        for found in (kept, 4, 0):
            dm.log(a_result(found), checkpoint=found == kept, synchronous=False)
        run_id = dm.log(a_result(0))
        dm.finish()
        decisions.append(dm.register(gate, run_id, model, step="checkpoint"))

    assert not warnings_in(caplog)
    assert (client.get_run(run_id).info.status, steps(client, run_id)) == ("FINISHED", [0, 1, 2, 3])
    assert [dm.load(run_id, step=s).source.step for s in ("checkpoint", "best", "last")] == [
        0,
        1,
        3,
    ]
    assert caption_of(run_id, "val_pr_curves.png").endswith("step 0, the kept checkpoint")
    assert "no difference" in dm.compare(run_id, run_id, resamples=2, log=True).verdict
    assert [(int(d.version), d.alias_moved) for d in decisions] == [
        (1, True),
        (2, False),
        (3, True),
    ]
    assert "Models page" not in str(decisions)
    again = dm.register(gate, run_id, model, step="checkpoint")
    assert (int(again.version), again.alias_moved) == (3, False)
    champion = mlflow.pyfunc.load_model(f"models:/{gate.name}@{gate.alias}")
    assert champion.predict({"x": 2})["x"].tolist() == [4]
    assert not list(spool_folder().iterdir())
    assert PASSWORD not in repr([capfd.readouterr(), client.get_run(run_id)])


def test_mysql_takes_names_that_differ_only_in_case_or_accents(mysql_store, caplog):
    names, run_id = ["Cat", "cat", "café", "cafe", "ねこ", "ネコ", "ø", "o"], new_run(mysql_store)
    dm.log(a_result_with_classes(names[:1]), run_id=run_id)
    dm.log(a_result_with_classes(names[::-1]), run_id=run_id)
    assert not warnings_in(caplog)
    keys = [key for key in mysql_store.get_run(run_id).data.metrics if key.startswith("val/AP/")]
    assert len(keys) == len(names)
    assert steps(mysql_store, run_id, "val/AP/Cat") == [0, 1]

    weights, name = some_weights(), uuid.uuid4().hex
    spellings = f"{name}-pets", f"{name}-Pets"
    versions = [dm.register(dm.Gate(n), run_id, weights, step="last").version for n in spellings]
    assert versions == ["1", "1"]


def test_sync_and_a_later_change_of_workspace_keep_data_in_its_own(
    workspace_store, workspace_server
):
    run_id, port = new_run(workspace_store), free_port()
    mlflow.set_tracking_uri(f"http://127.0.0.1:{port}")
    start_script(f"import os; dm.log(a_result(), run_id={run_id!r}); os._exit(1)").communicate()
    del os.environ["MLFLOW_EXPERIMENT_ID"]
    dm.log(a_result(4))

    os.environ["MLFLOW_WORKSPACE"] = "team-b"
    with gateway(workspace_server, port=port):
        dm.finish()
        assert sync().exit_code == 0
        assert not mlflow.search_runs(search_all_experiments=True, output_format="list")
        os.environ["MLFLOW_WORKSPACE"] = "team-a"
        assert caption_of(run_id, "val_errors.png").endswith("step 0")
        (own,) = mlflow.search_runs(experiment_names=["Default"], output_format="list")
    assert own.data.metrics["val/mAP"] == 1


def test_a_run_that_was_sought_in_the_wrong_workspace_is_found_in_the_right_one(workspace_store):
    run_id = new_run(workspace_store)
    os.environ["MLFLOW_WORKSPACE"] = "team-b"
    dm.log(a_result(), run_id=run_id)
    os.environ["MLFLOW_WORKSPACE"] = "team-a"
    dm.log(a_result(), run_id=run_id)
    assert steps(workspace_store, run_id) == [0, 1]


def test_a_store_that_never_overwrites_gets_its_evidence_at_the_end(write_once_store, azure_limits):
    run_id = new_run(write_once_store)
    for session in ((1, 3, 2, 1), (2, 0)):
        for found in session:
            dm.log(a_result(found), run_id=run_id, synchronous=False)
        dm.finish()
    assert [dm.load(run_id, step=step).source.step for step in ("best", "last")] == [1, 5]
    evidence = [Path(path).name.split("-")[:2] for path in azure_limits.paths if ".npz" in path]
    assert sorted(step for kind, step in evidence if kind == "step") == ["1", "3", "5"]
    assert sum("val_report" in path for path in azure_limits.paths) == 2
    assert not list(spool_folder().iterdir())


def test_a_store_that_refuses_to_overwrite_with_a_500_stalls_no_later_job(use_store, shared_server):
    paths = set()

    def verdict(request):
        is_known = request.command == "PUT" and request.path in paths
        paths.update([request.path] * (request.command == "PUT"))
        return 500 if is_known else None

    with gateway(shared_server, verdict=verdict) as uri:
        run_id = new_run(use_store(uri))
        for found in (1, 2):
            script = f"dm.log(a_result({found}), run_id={run_id!r})"
            assert start_script(script).communicate()[1] == ""
        assert dm.load(run_id).source.step == 1


def test_a_few_refusals_are_not_taken_for_such_a_store(remote_store, shared_server):
    run_id, refusals = new_run(remote_store), [403] * 4
    dm.log(a_result(1), run_id=run_id)
    dm.finish()

    def verdict(request):
        return refusals.pop() if refusals and request.command == "PUT" else None

    with gateway(shared_server, verdict=verdict) as uri:
        mlflow.set_tracking_uri(uri)
        start_script(f"dm.log(a_result(2), run_id={run_id!r})").communicate()
        assert caption_of(run_id, "val_errors.png").endswith("step 1")
    evidence = artifacts(remote_store, run_id, "detmetrics/val/evidence")
    assert (refusals, evidence) == ([], {"truth.npz", "last.npz", "best.npz"})


def test_a_limit_on_metric_names_does_not_cost_the_summary(write_once_store, caplog):
    result, run_id = (
        a_result_with_classes(f"class {n}" for n in range(60)),
        new_run(write_once_store),
    )
    for _ in range(2):
        dm.log(result, run_id=run_id, synchronous=False)
    dm.finish()
    assert history(write_once_store, run_id) == [(0, 1), (1, 1)]
    assert len(history(write_once_store, run_id, "val/pr_curve/IoU_50")) == 101
    assert ["Over a limit" in each for each in warnings_in(caplog)] == [True]
    assert dm.register(dm.Gate(uuid.uuid4().hex), run_id, some_weights(), step="last").passed


def test_unity_catalog_refuses_raw_weights_and_short_names_before_any_write(
    unity_catalog, databricks
):
    run_id = a_run(unity_catalog, a_result())
    databricks.requests.clear()
    for name, message in [("main.vision.pets", "no raw weights"), ("pets", "catalog.schema.model")]:
        with pytest.raises(dm.InputError, match=message):
            dm.register(dm.Gate(name), run_id, some_weights())
    assert {method for method, _ in databricks.requests} == {"GET"}


def test_unity_catalog_is_asked_for_a_bounded_number_of_versions(unity_catalog, databricks):
    gate, model = dm.Gate("main.vision.pets", alias="champion"), an_mlflow_model("model")
    dm.register(gate, a_run(unity_catalog, a_result(2)), model)
    stored, databricks.page_size = databricks.models[gate.name], 70
    for number in map(str, range(2, 201)):
        stored.versions[number] = stored.versions["1"] | {"version": number, "tags": []}
    stored.last_number, run_id = 200, a_run(unity_catalog, a_result(3))
    databricks.requests.clear()

    decision = dm.register(gate, run_id, model)
    assert (decision.version, decision.alias_moved) == ("201", True)
    assert sum(path.endswith("model-versions/get") for _, path in databricks.requests) < 150
    assert unity_catalog.get_model_version(gate.name, 201).tags["detmetrics_step"] == "0"


@pytest.mark.parametrize(
    ("uri", "name"),
    [
        ("uc:http://127.0.0.1:9", "uc:"),
        ("http://127.0.0.1:9/api/v4/projects/7/ml/mlflow", "GitLab"),
    ],
)
def test_registries_without_aliases_are_refused_by_name(store, monkeypatch, uri, name):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", uri)
    with pytest.raises(dm.InputError, match=name):
        dm.register(dm.Gate("pets"), a_run(store, a_result()), some_weights())
