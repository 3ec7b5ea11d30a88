"""`evaluate_model`, and its result at the gate."""

import json
import shutil
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

import mlflow_detmetrics as dm
from mlflow_detmetrics.cli import main
from mlflow_detmetrics.inputs import simulated_detector
from tests.serving.streets import CLASS_MAP, FIRST_ID, FLAVOR, weights_of
from tests.tracking.registry import holder

CHAMPION = "models:/detector@champion"
SLOW = """
import time
import simulated_detector

def load(weights):
    detect = simulated_detector.load(weights)
    return lambda image: time.sleep(0.25) or detect(image)
"""


@pytest.fixture
def judged(store, streets):
    with mlflow.start_run():
        result = streets.evaluate(weights := weights_of())
        dm.register(dm.Gate("detector", alias="champion"), dm.log(result), weights, flavor=FLAVOR)
    return result


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_weights_score_as_their_predictions_do(store, streets):
    detect, evaluator = (
        simulated_detector.load(weights_of()),
        dm.Evaluator(streets.truth, class_map=CLASS_MAP),
    )
    for at in range(12):
        evaluator.update([detect(Image.open(streets.photos / f"{at}.png")) | {"image_id": at}])
    result, expected = streets.evaluate(weights_of()), evaluator.compute()
    assert (result.summary, expected.latency_ms) == (expected.summary, None)
    assert f"{result.latency_ms:,.1f} ms an image" in str(result)
    assert dm.load(dm.log(result)).latency_ms == result.latency_ms


def test_every_way_to_name_a_model_gives_the_judged_numbers(store, streets, judged):
    model = mlflow.pyfunc.load_model(CHAMPION)
    folder = mlflow.artifacts.download_artifacts(CHAMPION, dst_path="champion")
    named = CHAMPION, "models:/detector/1", f"models:/{model.model_id}", model
    for each in (*named, f"runs:/{model.metadata.run_id}/detector", folder):
        result = dm.evaluate_model(each, streets.file, photos=streets.photos)
        assert result.summary == judged.summary
        assert result.model.model_id == (None if each is folder else model.model_id)


def test_what_is_logged_is_linked_to_the_model_and_the_data_set(store, streets, judged):
    half = streets.coco | {"images": streets.coco["images"][:6]}
    half["annotations"] = [row for row in half["annotations"] if row["image_id"] < 6]
    Path("half.json").write_text(json.dumps(half))
    outcome = run("eval", "half.json", "--model", CHAMPION, "--photos", streets.photos, "--json")
    printed = json.loads(outcome.stdout)
    logged, model_id = store.get_run(printed["run_id"]), mlflow.pyfunc.load_model(CHAMPION).model_id
    assert [each.model_id for each in logged.inputs.model_inputs] == [model_id]
    assert logged.data.tags["detmetrics.val.model"] == "models:/detector/1"
    (dataset,) = (each.dataset for each in logged.inputs.dataset_inputs)
    points = store.get_logged_model(model_id).metrics
    linked = {
        p.key: p.value
        for p in points
        if (p.dataset_name, p.dataset_digest) == ("half.json", dataset.digest)
    }
    assert linked["val/mAP"] == printed["summary"]["mAP"] != judged.summary["mAP"]
    assert linked["val/latency_ms"] == printed["latency_ms"]
    assert len(store.get_metric_history(printed["run_id"], "val/mAP")) == 1


@pytest.mark.parametrize("fixture", ["store", "remote_store"])
def test_log_links_the_active_model(request, streets, fixture):
    client = request.getfixturevalue(fixture)
    with mlflow.start_run(), mlflow.set_active_model(name="mine") as model:
        dm.log(result := streets.evaluate(weights_of()), synchronous=False)
        dm.finish()
    points = {each.key: each.value for each in client.get_logged_model(model.model_id).metrics}
    assert points["val/mAP"] == result.summary["mAP"]
    assert not any("pr_curve" in key for key in points)


def test_a_model_of_another_store_costs_only_the_link(store, streets, caplog):
    result = streets.evaluate(weights_of())
    result.model = result.model._replace(model_id="m-" + "0" * 32)
    assert store.get_run(dm.log(result)).data.metrics["val/mAP"] == result.summary["mAP"]
    assert "Metrics are not linked to the model m-000" in caplog.text


def test_mlflows_evaluate_gives_the_same_map(streets, judged):
    rows = [[r for r in streets.coco["annotations"] if r["image_id"] == at] for at in range(12)]
    objects = [
        {"boxes": [r["bbox"] for r in own], "labels": [r["category_id"] - FIRST_ID for r in own]}
        for own in rows
    ]
    frame = pd.DataFrame({"image": list(map(streets.content, range(12))), "objects": objects})
    how = {"model_type": "object-detection", "evaluator_config": {"box_format": "xywh"}}
    outcome = mlflow.models.evaluate(CHAMPION, frame, targets="objects", **how)
    assert outcome.metrics["mAP"] == pytest.approx(judged.summary["mAP"])
    assert "val/AP/car" in mlflow.get_run(outcome.run_id).data.metrics

    named = frame[["image"]].assign(file_name=[f"{at}.png" for at in range(12)])
    how["evaluator_config"] = {"truth": str(streets.file)}
    assert mlflow.models.evaluate(CHAMPION, named, **how).metrics["mAP"] == judged.summary["mAP"]


def test_latency_counts_only_for_the_weights_that_were_timed(store, streets):
    Path("slow.py").write_text(SLOW)
    slow = {"flavor": "slow:load", "code_paths": [FLAVOR.removesuffix(":load")]}
    result = streets.evaluate(weights := weights_of(), **slow)
    assert result.latency_ms > 250
    run_id, other = dm.log(result), weights_of(seed=1, name="other.json")
    for most, model, reason in [
        (250, weights, "above the allowed 250"),
        (1e6, weights, "at most the allowed"),
        (1e6, other, "latency_ms is undefined"),
    ]:
        decision = dm.register(dm.Gate("detector", at_most={"latency_ms": most}), run_id, model)
        assert reason in decision.reasons[0]
        assert decision.passed == reason.startswith("at most")


def test_one_command_promotes_a_slightly_worse_model_that_is_fast_enough(store, streets, judged):
    numbered = [row | {"id": row["id"] - FIRST_ID} for row in streets.coco["categories"]]
    rows = [r | {"category_id": r["category_id"] - FIRST_ID} for r in streets.coco["annotations"]]
    Path("truth.json").write_text(
        json.dumps(streets.coco | {"categories": numbered, "annotations": rows})
    )
    loss = judged.summary["mAP"] - streets.evaluate(export := weights_of(0.8)).summary["mAP"]
    command = ["register", "--truth", "truth.json", "--photos", streets.photos, "--model", export]
    command += ["--flavor", FLAVOR, "--name", "detector", "--alias", "champion", "--min-images", 12]
    for tolerance, most, status, champion in [
        (loss, 0, 1, 1),
        (loss / 2, 1e6, 0, 1),
        (loss, 1e6, 0, 3),
    ]:
        outcome = run(*command, "--tolerance", tolerance, "--at-most", f"latency_ms={most}")
        assert (outcome.exit_code, holder(store)) == (status, champion), outcome.output


def test_photos_are_read_as_they_were_labelled(store, streets):
    expected, photos = (
        streets.evaluate(weights_of()).summary,
        shutil.copytree(streets.photos, Path("photos")),
    )
    (exif := Image.Exif())[274] = 6
    Image.open(photos / "0.png").rotate(90, expand=True).save(photos / "0.png", exif=exif)
    Image.open(photos / "1.png").copy().save(photos / "1.png", exif=exif)  # Its tool ignored that.
    (photos / "2.png").rename("elsewhere.png")
    (photos / "2.png").symlink_to(Path("elsewhere.png").absolute())
    assert streets.evaluate(weights_of(), photos=photos).summary == expected

    for spoil, message in [
        (
            lambda file: Image.new("RGB", (320, 240)).save(file),
            "has 320 × 240 pixels, but the truth's",
        ),
        (lambda file: file.write_text("text"), r"The photo photos/5\.png is not a JPEG"),
        (lambda file: file.write_bytes(streets.content(5)[:300]), r"photos/5\.png.*cut short"),
        (Path.unlink, r"has no photo, or more than one, for 1 of 12 images: '5\.png'"),
    ]:
        spoil(photos / "5.png")
        with pytest.raises(dm.InputError, match=message):
            streets.evaluate(weights_of(), photos=photos)


def test_a_model_that_cannot_be_run_is_bad_input(store, streets):
    Path("bad.py").write_text("def load(weights): raise ValueError('unknown layer')")
    given = streets.file, "--photos", streets.photos
    for arguments, message in [
        ([*given], "Give either PREDICTIONS or --model"),
        ([*given, "--model", CHAMPION], "There is no model at models:/detector@champion"),
        (
            [*given, "--model", weights_of()],
            "is raw weights, which MLflow cannot load. Pass flavor",
        ),
        ([*given, "--model", weights_of(), "--flavor", "bad:load"], "ValueError: unknown layer"),
        ([streets.file, "--model", CHAMPION], "Name it with `photos` (--photos)"),
        ([*given, "--model", CHAMPION, "--iou-type", "segm"], "needs masks"),
    ]:
        outcome = run("eval", *arguments)
        assert (outcome.exit_code, message in outcome.output) == (2, True), outcome.output
    assert mlflow.search_runs().empty
