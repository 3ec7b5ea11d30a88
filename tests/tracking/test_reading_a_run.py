"""What a run and a registered model say, and that no name in them has two meanings."""

import json

import mlflow
import pytest

import mlflow_detmetrics as dm
from mlflow_detmetrics.tracking.prefixes import settings_digest, settings_tag
from tests.tracking.registry import some_weights
from tests.tracking.runs import a_result, artifacts, caption_of, history, new_run, warnings_in

CURVE = "val/pr_curve/IoU_50"


def a_pose_result(sigma, points=2):
    pose = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "keypoints": [1, 1, 2] * points}
    truth = {"images": [{"id": 1}], "annotations": [pose], "categories": [{"id": 1}]}
    options = {"iou_type": "keypoints", "keypoint_sigmas": [sigma] * points}
    return dm.evaluate(truth, [pose | {"score": 0.9}], **options)


def table(run_id, name):
    return mlflow.load_table(f"detmetrics/val/{name}.json", run_ids=[run_id])


def test_the_report_and_the_root_describe_the_kept_checkpoint(store):
    store.update_run(run_id := new_run(store), name="<b>$x^$ 猫")
    for session in ((1, 3, 4), (2,)):
        for found in session:
            options = {"checkpoint": found in (1, 3), "score_threshold": found / 10}
            dm.log(a_result(found), run_id=run_id, **options)
        assert caption_of(run_id, "val_pr_curves.png").endswith("step 1, the kept checkpoint")
        dm.finish()

    pictures = {name for name in artifacts(store, run_id) if name.endswith(".png")}
    assert len(pictures) == 8
    assert {caption_of(run_id, name).partition(" (")[2] for name in pictures} == {
        f"{run_id[:8]}), val, step 1, the kept checkpoint"
    }
    report = mlflow.artifacts.load_text(f"runs:/{run_id}/val_report.html")
    assert f"Run &lt;b&gt;$x^$ 猫 ({run_id[:8]}), val, step 1" in report
    assert [value for _, value in history(store, run_id, CURVE)] == [at <= 75 for at in range(101)]
    assert history(store, run_id, "val/pr_curve_IoU_50") == history(store, run_id, CURVE)
    assert history(store, run_id, "val/errors/missed/count") == [(1, 1)]
    for name in ("per_class", "confusion_matrix", "per_image"):
        conditions = table(run_id, name)[["score_threshold", "iou"]].drop_duplicates()
        assert conditions.to_numpy().tolist() == [[pytest.approx(0.3), 0.5]]
    assert table(run_id, "summary")["iou"][0] == "0.50:0.95"
    assert table(run_id, "per_class")["AP"].tolist() == [pytest.approx(76 / 101, abs=1e-4)]


def test_the_report_of_a_loaded_result_names_its_run(store, tmp_path):
    loaded = dm.load(dm.log(a_result(), step=7))
    page = dm.write_report(loaded, tmp_path / "report.html").read_text("utf-8")
    assert f"Run {loaded.source.run_name} ({loaded.source.run_id[:8]}), val, step 7" in page


@pytest.mark.parametrize(
    "prefixes",
    [("val", "val/best"), ("val/best", "val"), ("a/b", "a_b"), ("a/b", "a.b"), ("val", "Val")],
)
def test_the_first_prefix_keeps_its_names_and_the_second_gets_others(store, caplog, prefixes):
    run_id, (first, second) = new_run(store), prefixes
    for prefix, found in ((first, 4), (second, 0), (first, 4), (second, 0)):
        dm.log(a_result(found), run_id=run_id, prefix=prefix, synchronous=False)
        if prefix == second:
            dm.finish()

    (renamed,) = {warning.split("'")[-2] for warning in warnings_in(caplog)}
    assert renamed.startswith(f"{second}_")
    with pytest.raises(dm.InputError, match="Give its whole prefix"):
        dm.load(run_id, prefix=second)
    for prefix, value in ((first, 1), (renamed, 0)):
        points = [(step, pytest.approx(value)) for step in (0, 1)]
        assert history(store, run_id, f"{prefix}/mAP") == points
        assert history(store, run_id, f"{prefix}/best/mAP") == points
        assert dm.load(run_id, prefix=prefix).summary["mAP"] == pytest.approx(value)
        picture = f"{prefix.replace('/', '_')}_pr_curves.png"
        assert caption_of(run_id, picture).endswith(f"{prefix}, step 1")


def test_other_sigmas_get_another_prefix(store, caplog):
    run_id = new_run(store)
    for sigma in (0.1, 0.2, 0.1 + 1e-9):
        dm.log(a_pose_result(sigma), run_id=run_id, synchronous=False)
    dm.finish()
    (renamed,) = (warning.split("'")[-2] for warning in warnings_in(caplog))
    assert len(history(store, run_id, "val/keypoints/mAP")) == 2
    assert dm.load(run_id, prefix=renamed).protocol.keypoint_sigmas == (0.2, 0.2)

    dm.log(a_pose_result(0.2), run_id=run_id)
    gate, weights = dm.Gate("poses", prefix="val/keypoints"), some_weights()
    with pytest.raises(dm.InputError, match=f"later evaluation.*{renamed}"):
        dm.register(gate, run_id, weights, step="last")
    assert dm.register(gate, run_id, weights, step=1).passed


def test_settings_that_no_tag_could_hold_are_still_told_apart():
    tags = [settings_tag(a_pose_result(sigma, 133).protocol) for sigma in (1 / 3, 1 / 7)]
    assert max(map(len, tags)) <= 1000
    assert json.loads(tags[0])["iou_type"] == "keypoints"
    assert settings_digest(tags[0]) != settings_digest(tags[1])


def test_our_tables_leave_room_for_the_users(store):
    with mlflow.start_run() as run:
        others = [{"path": f"{n:040}.json", "type": "table"} for n in range(52)]
        mlflow.set_tag("mlflow.loggedArtifacts", json.dumps(others))
        dm.log(a_result())
        dm.finish()
        listed = store.get_run(run.info.run_id).data.tags["mlflow.loggedArtifacts"]
        assert 3900 < len(listed) <= 4000
        mlflow.log_table({"a": [1]}, "mine.json")
    assert mlflow.load_table("mine.json", [run.info.run_id])["a"].tolist() == [1]


def test_a_version_keeps_its_decision_and_shows_on_the_models_page(store):
    run_id, weights = new_run(store), some_weights()
    for found in (3, 1):
        dm.log(a_result(found), run_id=run_id, synchronous=False)
    gate = dm.Gate("pets v1.0", at_least={"mAP": 0.5})
    for step in ("best", "best", "last"):
        decision = dm.register(gate, run_id, weights, step=step)

    assert not decision.passed
    description = store.get_model_version(gate.name, 1).description
    for fact in ("step 0 passed", "4 images with 4 objects", "at least the required 0.5"):
        assert fact in description
    assert all(line.startswith("    ") for line in description.splitlines())
    run = store.get_run(run_id)
    outcomes = [text for key, text in sorted(run.data.tags.items()) if ".gate." in key]
    assert outcomes[::2] == ["failed", "passed at step 0, as version 1"]

    (model,) = store.search_logged_models([run.info.experiment_id])
    assert (model.name, [each.model_id for each in run.outputs.model_outputs]) == (
        "pets v1_0",
        [model.model_id],
    )
    assert json.loads(model.tags["mlflow.modelVersions"]) == [{"name": gate.name, "version": 1}]
    (point,) = (each for each in model.metrics if each.key == "val/mAP")
    assert (point.value, point.step) == (a_result(3).summary["mAP"], 0)
    assert point.dataset_digest == a_result().truth.fingerprint
    assert len(history(store, run_id)) == 2
