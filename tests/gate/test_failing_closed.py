"""A gate that cannot be sure does not pass, and one that is cut short tells the true story."""

import json
import subprocess
import sys
import uuid

import mlflow
import pytest

import mlflow_detmetrics as dm
from mlflow_detmetrics.gate.aliases import AliasRace
from mlflow_detmetrics.gate.registry import RegisteredModel
from tests.support.server import gateway
from tests.tracking.registry import a_run, holder, some_weights, submit, versions
from tests.tracking.runs import a_result, new_run, plugin

BROKEN_PLUGINS = {
    "unimportable": "import a_package_that_is_not_installed",
    "exits": "raise SystemExit(0)",
    "empty": "",
    "unmarked": "def detmetrics_check(): return []",
    "misspelt": "import mlflow_detmetrics as dm\n@dm.hookimpl\ndef detmetrics_checks(): return []",
}


def test_a_plugin_that_does_not_load_fails_the_gate(store, tmp_path):
    (package := tmp_path / "rules-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: rules\nVersion: 1")
    lines = ["[mlflow_detmetrics]", *(f"{name} = {name}" for name in BROKEN_PLUGINS)]
    (package / "entry_points.txt").write_text("\n".join(lines))
    for name, code in BROKEN_PLUGINS.items():
        (tmp_path / f"{name}.py").write_text(code)
    command = [sys.executable, "-c", "from mlflow_detmetrics.cli import main; main()", "register"]
    command += [a_run(store, a_result(4)), "--model", some_weights(), "--name", "pets", "--json"]

    done = subprocess.run(command, capture_output=True, text=True)
    reasons = json.loads(done.stdout)["reasons"]
    assert {reason.split("'")[1] for reason in reasons} == set(BROKEN_PLUGINS)
    assert (done.returncode, versions(store)) == (1, [])


@pytest.mark.parametrize("rule", [lambda: sys.exit(0), lambda: False, lambda: dm.Check(True, "")])
def test_a_rule_that_gives_no_list_of_checks_fails_the_gate(store, rule):
    with plugin("odd", check=rule):
        assert not submit(store, dm.Gate("pets"), a_result()).passed


def test_an_option_must_be_read_and_its_value_is_never_stored(store):
    def rule(gate, holder=None):
        if gate.options.get("login"):
            raise ValueError(gate.options["login"])
        return [dm.Check(holder is not None, "")] if "has_holder" in gate.options else []

    submit(store, dm.Gate("pets", alias="champion"), a_result())
    with plugin("audit", check=rule):
        decisions = [
            submit(store, dm.Gate("pets", alias="champion", options=options), a_result())
            for options in ({"has_holder": 1}, {"has_hodler": 1}, {"login": {"token": "hunter2"}})
        ]
    assert [each.passed for each in decisions] == [True, False, False]
    assert "No rule has read the option 'has_hodler'" in str(decisions[1])
    assert "hunter2" not in str(decisions[2])


def test_a_second_training_makes_last_ambiguous(store):
    run_id, gate, weights = new_run(store), dm.Gate("pets"), some_weights()
    for step, found in ((0, 1), (1, 4), (2, 3), (0, 2)):
        dm.log(a_result(found), run_id=run_id, step=step, synchronous=False)
    with pytest.raises(dm.InputError, match="'last' is ambiguous"):
        dm.register(gate, run_id, weights, step="last")
    assert "went back to step 0" in str(dm.register(gate, run_id, weights, step="best"))

    dm.log(a_result(1), run_id=run_id, step=1, checkpoint=True, synchronous=False)
    decision = dm.register(gate, run_id, weights, step="checkpoint")
    assert (decision.passed, decision.notes) == (True, a_result(1).notes)


def test_a_checkpoint_without_evidence_is_not_judged_by_an_older_one(store):
    run_id = dm.log(a_result(4), checkpoint=True)
    dm.log(a_result(1), checkpoint=True, evidence=False)
    with pytest.raises(dm.InputError, match="no evidence of step 1"):
        dm.register(dm.Gate("pets"), run_id, some_weights(), step="checkpoint")


@pytest.mark.parametrize("takes_effect", [False, True])
def test_wherever_a_registration_is_cut_short_a_retry_completes_it(
    remote_store, shared_server, monkeypatch, takes_effect
):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    run_id, writes_left, was_cut = a_run(remote_store, a_result(3)), [0], [True]

    def verdict(request):
        if request.command != "GET" and "search" not in request.path:
            writes_left[0] -= 1
            if writes_left[0] == -1 and takes_effect:
                request.forward()
        return 503 if writes_left[0] < 0 else None

    with gateway(shared_server, verdict=verdict) as uri:
        mlflow.set_tracking_uri(uri)
        for writes in range(40):
            gate, weights = dm.Gate(uuid.uuid4().hex, alias="champion"), some_weights()
            writes_left[0], was_cut[0] = writes, False
            try:
                decision = dm.register(gate, run_id, weights)
            except dm.TrackingError:
                writes_left[0], was_cut[0] = 1000, True
                decision = dm.register(gate, run_id, weights)
            assert (decision.version, decision.alias_moved) == ("1", True), writes
            assert holder(remote_store, gate.name) == 1
            experiment = remote_store.get_run(run_id).info.experiment_id
            (model,) = remote_store.search_logged_models([experiment], f"name = '{gate.name}'")
            assert model.status == "READY"
            assert len(json.loads(model.tags["mlflow.modelVersions"])) == 1
            if not was_cut[0]:
                break
    assert 10 < writes < 39
    assert len(remote_store.get_metric_history(run_id, "val/mAP")) == 1


def test_a_retry_hands_the_alias_back_to_the_better_rival_that_it_displaced(store, monkeypatch):
    gate, slow = dm.Gate("detector", alias="champion"), (a_run(store, a_result(1)), some_weights())
    write_alias = AliasRace._write_alias

    def overtaken_and_cut_short(race, version):
        monkeypatch.setattr(AliasRace, "_write_alias", write_alias)
        assert submit(store, gate, a_result(4)).alias_moved
        write_alias(race, version)
        raise ConnectionError

    monkeypatch.setattr(AliasRace, "_write_alias", overtaken_and_cut_short)
    with pytest.raises(dm.TrackingError, match="is version 1, and may have the alias"):
        dm.register(gate, *slow)
    assert holder(store) == 1
    assert not dm.register(gate, *slow).alias_moved
    assert holder(store) == 2
    assert len(RegisteredModel(store, "detector").versions()) == 2


def test_renumbered_images_do_not_make_equal_predictions_better(store):
    def scored(ids):
        images = [{"id": key, "file_name": f"{at}.png"} for at, key in enumerate(ids)]
        objects = [{"image_id": key, "category_id": 1, "bbox": [0, 0, 9, 9]} for key in ids]
        found = [
            each | {"score": 0.9, "bbox": [50 * (at < 3), 0, 9, 9]}
            for at, each in enumerate(objects)
        ]
        truth = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "cat"}]}
        return dm.evaluate(truth, found)

    gate, first, second = (
        dm.Gate("pets", alias="champion"),
        scored(range(6)),
        scored(range(6, 0, -1)),
    )
    assert second.summary["mAP"] > first.summary["mAP"]
    submit(store, gate, first)
    assert "does not beat" in submit(store, gate, second).reasons[-1]
