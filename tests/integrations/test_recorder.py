"""A recorder in a loop of one's own, with the mistakes that are easy to make there."""

from pathlib import Path

import pytest

import mlflow_detmetrics as dm
from tests.integrations.registry import judged, versions
from tests.tracking.runs import history, new_run, only_run, warnings_in

TARGET = {"boxes": [[10, 10, 50, 50]], "labels": [0]}
HIT, MISS = {**TARGET, "scores": [0.9]}, {"boxes": [], "labels": [], "scores": []}


@pytest.fixture
def recorder(store):
    return dm.Recorder("a loop", dm.AutologOptions(register=dm.Gate("pets")))


def evaluate(recorder, *found, step=0, weights=0):
    recorder.update("val", list(found), [TARGET] * len(found))
    recorder.end_evaluation(step, weights=None if weights is None else dm.Weights(weights))


def save(recorder, weights=0, **options):
    Path("best.pt").write_text("weights")
    recorder.saved_best("best.pt", dm.Weights(weights), **options)


def overwrites_the_file(recorder):
    evaluate(recorder, HIT)
    save(recorder)
    Path("best.pt").write_text("later weights")


def gives_every_epoch_the_same_weights(recorder):
    for step, found in enumerate([HIT, MISS]):
        save(recorder)
        evaluate(recorder, found, step=step)


def ends_the_evaluation_after_each_batch(recorder):
    evaluate(recorder, MISS, MISS)
    evaluate(recorder, HIT)
    save(recorder)


def ends_the_evaluation_before_its_batches(recorder):
    for step in range(2):
        recorder.end_evaluation(step, weights=dm.Weights(step))
        recorder.update("val", [HIT], [TARGET])
    save(recorder, 1)


def forgets_the_weights(recorder):
    evaluate(recorder, HIT, weights=None)
    save(recorder)


def gives_a_number_for_the_weights(recorder):
    evaluate(recorder, HIT)
    recorder.saved_best("best.pt", 0)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (overwrites_the_file, "has changed since"),
        (gives_every_epoch_the_same_weights, "several val evaluations"),
        (ends_the_evaluation_after_each_batch, "several val evaluations"),
        (ends_the_evaluation_before_its_batches, "never ended"),
        (forgets_the_weights, "evaluated weights are none"),
        (gives_a_number_for_the_weights, "weights is 0. Give a Weights"),
    ],
)
def test_doubtful_weights_are_not_registered(store, recorder, caplog, mistake, cause):
    with recorder:
        mistake(recorder)
        recorder.end_training("best.pt")
    assert cause in " ".join(warnings_in(caplog))
    assert (only_run(store).info.status, versions(store)) == ("FINISHED", [])


def test_a_path_may_be_spelt_otherwise_and_a_file_may_be_allowed_to_change(store, recorder):
    evaluate(recorder, HIT)
    save(recorder, may_change=True)
    Path("best.pt").write_text("weights without the optimiser")
    recorder.end_training(Path("best.pt").absolute())
    assert judged(store) == (0, 1)


def test_a_gate_that_is_never_reached_is_mentioned(recorder, caplog):
    with recorder:
        evaluate(recorder, HIT)
        save(recorder)
    (warning,) = warnings_in(caplog)
    assert "did not call end_training" in warning


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda recorder: recorder.update([HIT], [TARGET]), "split is"),
        (lambda recorder: recorder.update("val", [HIT], [TARGET], iou_type="bbox"), "'iou_types'?"),
        (lambda recorder: recorder.update("val", [HIT], [TARGET], iou_types="mask"), "'mask'"),
        (lambda recorder: recorder.set_sampling("val", [HIT]), "dataset_size is"),
    ],
)
def test_a_mistaken_call_is_a_warning_that_names_the_argument(recorder, caplog, call, message):
    call(recorder)
    (warning,) = warnings_in(caplog)
    assert message in warning


def test_a_model_does_not_pass_for_a_step():
    with pytest.raises(dm.InputError, match=r"Weights\.of\(model, step\)"):
        dm.Weights(object())


def test_the_frameworks_own_run_is_logged_to_and_left_open(store):
    run_id = new_run(store)
    with dm.Recorder("a loop") as recorder:
        recorder.find_run = lambda: (run_id, None)
        evaluate(recorder, HIT, step=7)
    assert (history(store, run_id), only_run(store).info.status) == ([(7, 1)], "RUNNING")
