from pathlib import Path

import mlflow
import pytest

import mlflow_detmetrics as dm
from mlflow_detmetrics.tracking.client.artifacts import Artifacts
from tests.support.server import gateway
from tests.tracking.registry import a_run, add_evaluation
from tests.tracking.runs import a_result, artifacts, new_run

FOLDER = "detmetrics/val/evidence"


def found(run_id, step, **options):
    """The step of a role, and how many cats were found at it."""
    result = dm.load(run_id, step=step, **options)
    return result.source.step, len(result.predictions)


def test_the_kept_evidence_follows_the_run_and_survives_a_resume(store, monkeypatch):
    uploads, replace, run_id = [], Artifacts.replace, new_run(store)

    def counting(artifacts, path, content):
        uploads.append(Path(path).name)
        return replace(artifacts, path, content)

    monkeypatch.setattr(Artifacts, "replace", counting)
    for step, cats in enumerate([0, 1, 4, 3, 1, 1, 1, 1, 1, 2]):
        dm.log(a_result(cats), step=step, run_id=run_id, synchronous=False, checkpoint=step == 3)
    dm.finish(run_id)
    assert [found(run_id, s) for s in ("best", "checkpoint", "last")] == [(2, 4), (3, 3), (9, 2)]
    assert uploads.count("checkpoint.npz") == 1

    dm.log(a_result(3), run_id=run_id, synchronous=False)
    assert [found(run_id, s) for s in (2, "best", 3, "last")] == [(2, 4), (2, 4), (3, 3), (10, 3)]
    assert uploads.count("truth.npz") == 1
    assert artifacts(store, run_id, FOLDER) == {
        f"{name}.npz" for name in ("truth", "last", "best", "checkpoint")
    }
    with pytest.raises(dm.InputError, match=r"no evidence of step 5.*10 \(last\), 2 \(best\)"):
        dm.load(run_id, step=5)


def test_a_prefix_is_given_whole_and_evidence_can_be_withheld(store):
    run_id, result = new_run(store), a_result(iou_thresholds=[0.3])
    dm.log(result, run_id=run_id, synchronous=False)
    dm.log(result, run_id=run_id, synchronous=False, prefix="test", evidence=False)

    assert dm.load(run_id, prefix="val/iou_30").summary == result.summary
    with pytest.raises(dm.InputError, match=r"no evidence under 'val'.*'val/iou_30'"):
        dm.load(run_id)
    with pytest.raises(dm.InputError, match="evidence=False"):
        dm.load(run_id, prefix="test/iou_30")


def test_a_slot_with_another_truth_brings_its_own(store):
    run_id = a_run(store, a_result(4))
    add_evaluation(store, run_id, a_result(4), 0, roles=["checkpoint"])
    add_evaluation(store, run_id, a_result(1, images=9), 1)

    sizes = [len(dm.load(run_id, step=step).truth) for step in ("checkpoint", "best", "last")]
    assert sizes == [4, 9, 9]


def test_the_best_follows_the_scalars_when_the_truth_changes_and_changes_back(store):
    run_id = a_run(store, a_result(4))
    add_evaluation(store, run_id, a_result(images=9), 1, roles=[])
    add_evaluation(store, run_id, a_result(1), 2)
    assert found(run_id, "best") == (2, 1)


@pytest.mark.parametrize("step", [0, 1])
def test_a_slot_that_lags_is_not_passed_off_as_current(store, step):
    run_id = a_run(store, a_result(1))
    add_evaluation(store, run_id, a_result(3), step, roles=[])
    for name in ("last", "best"):
        with pytest.raises(dm.InputError, match=rf"no evidence of step {step} \(mAP 0.75"):
            dm.load(run_id, step=name)


def test_a_file_that_is_not_what_its_tag_says_is_refused(store):
    run_id, tag = a_run(store, a_result(4)), "detmetrics.val.evidence.checkpoint"
    add_evaluation(store, run_id, a_result(4), 0, roles=["checkpoint"])
    earlier = store.get_run(run_id).data.tags[tag]
    add_evaluation(store, run_id, a_result(1), 0, roles=["checkpoint"])
    store.set_tag(run_id, tag, earlier)
    with pytest.raises(dm.InputError, match="has been replaced"):
        dm.load(run_id, step="checkpoint")


def test_damaged_and_missing_evidence_behind_a_server(remote_store, shared_server):
    run_id = a_run(remote_store, a_result())
    assert found(run_id, "last") == (0, 2)
    (file,) = shared_server.folder.glob(f"**/{run_id}/artifacts/{FOLDER}/last.npz")

    file.write_bytes(file.read_bytes()[:-30])
    with pytest.raises(dm.InputError, match=rf"run {run_id} \(val, step 0\) is damaged"):
        dm.load(run_id)
    file.unlink()
    with pytest.raises(dm.InputError, match="is missing"):
        dm.load(run_id)


def test_evidence_that_is_forbidden_is_not_called_missing(remote_store, shared_server):
    run_id = a_run(remote_store, a_result())
    with gateway(shared_server, verdict=lambda get: 403 if ".npz" in get.path else None) as uri:
        mlflow.set_tracking_uri(uri)
        with pytest.raises(dm.TrackingError, match="refused"):
            dm.load(run_id)


def test_what_is_not_there_is_named(store):
    run_id = a_run(store, a_result())
    for wrong, step, message in [
        ("nonsense", "last", "there is no run 'nonsense'. Give its id, not its name"),
        (new_run(store), "last", "no detection metrics"),
        (run_id, "latest", "step is 'latest'"),
        (run_id, "checkpoint", "checkpoint=True"),
    ]:
        with pytest.raises(dm.InputError, match=message):
            dm.load(wrong, step=step)
    store.delete_run(run_id)
    with pytest.raises(dm.InputError, match="is deleted"):
        dm.load(run_id)
