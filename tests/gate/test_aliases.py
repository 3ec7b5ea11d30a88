import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import mlflow_detmetrics as dm
from mlflow_detmetrics.gate.aliases import AliasRace
from mlflow_detmetrics.gate.registry import RegisteredModel
from tests.tracking.registry import a_run, holder, some_weights, submit, versions
from tests.tracking.runs import a_result

GATE = dm.Gate("detector", alias="champion")


def race(gate, jobs):
    start = threading.Barrier(len(jobs))

    def register(job):
        start.wait()
        return dm.register(gate, *job)

    with ThreadPoolExecutor(len(jobs)) as threads:
        return list(threads.map(register, jobs))


def test_every_model_that_passes_is_registered_and_only_a_better_one_takes_the_alias(store):
    decisions = [submit(store, GATE, a_result(found)) for found in (2, 1, 2, 3)]
    assert [each.alias_moved for each in decisions] == [True, False, False, True]
    assert (versions(store), holder(store)) == ([1, 2, 3, 4], 4)
    assert "0.2574 does not beat version 1's 0.5050" in decisions[1].reasons[-1]


def test_a_rollback_is_not_undone(store):
    submit(store, GATE, a_result(1))
    best = a_run(store, a_result(4)), some_weights()
    dm.register(GATE, *best)
    store.set_registered_model_alias("detector", "champion", 1)

    assert "would stay" in str(dm.register(GATE, *best, dry_run=True))
    assert "a rollback stands" in str(dm.register(GATE, *best))
    assert holder(store) == 1
    assert submit(store, GATE, a_result(2)).alias_moved
    assert holder(store) == 3


@pytest.mark.parametrize("obstacle", ["the truth differs", "not registered through a gate"])
def test_a_holder_that_cannot_be_compared_stays_until_it_is_replaced_on_purpose(store, obstacle):
    if obstacle == "the truth differs":
        submit(store, GATE, a_result(1, images=9))
    else:
        store.create_registered_model("detector")
        store.create_model_version("detector", some_weights().as_uri())
        store.set_registered_model_alias("detector", "champion", 1)
    job = a_run(store, a_result(4)), some_weights()

    decision = dm.register(GATE, *job)
    assert (decision.passed, holder(store)) == (True, 1)
    assert obstacle in decision.reasons[-1]
    assert "--replace-incomparable" in decision.reasons[-1]
    assert dm.register(replace(GATE, replace_incomparable=True), *job).alias_moved
    assert (versions(store), holder(store)) == ([1, 2], 2)


def test_a_holder_is_compared_after_its_run_is_deleted(store):
    submit(store, GATE, a_result(2))
    store.delete_run(store.get_model_version("detector", 1).run_id)
    assert [submit(store, GATE, a_result(found)).alias_moved for found in (1, 3)] == [False, True]


def test_a_slow_job_hands_the_alias_back_to_a_better_one_that_overtook_it(store):
    for found in (1, 3):
        submit(store, dm.Gate("detector"), a_result(found))
    slow, fast = (AliasRace(RegisteredModel(store, "detector"), "champion", v) for v in (1, 2))
    assert holder(store) is None
    assert fast.enter(0.75, "basis") == slow.enter(0.25, "basis") == holder(store) == 2


@pytest.mark.parametrize(("fixture", "rounds"), [("store", 3), ("remote_store", 2)])
def test_racing_jobs_leave_the_best_as_the_holder(request, fixture, rounds):
    client = request.getfixturevalue(fixture)
    jobs = [(a_run(client, a_result(found)), some_weights()) for found in (1, 4, 2, 3)]
    for _ in range(rounds):
        gate = replace(GATE, name=uuid.uuid4().hex)
        decisions = race(gate, jobs)
        assert sorted(int(each.version) for each in decisions) == [1, 2, 3, 4]
        assert holder(client, gate.name) == int(decisions[1].version)
        assert decisions[1].alias_moved


def test_a_job_that_races_with_itself_leaves_one_version(store):
    decisions = race(GATE, [(a_run(store, a_result()), some_weights())] * 3)
    assert {int(each.version) for each in decisions} == {holder(store)} == set(versions(store))
