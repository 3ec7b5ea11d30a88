"""The gate compares a model with its evidence."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import mlflow_detmetrics as dm
from tests.serving.streets import CLASS_MAP, FLAVOR, weights_of
from tests.tracking.registry import a_run, versions

GATE = dm.Gate("detector", alias="champion")
WRAPPER = """
import numpy as np
import simulated_detector

def load(weights, side=640, shift=0, masks=None):
    detect = simulated_detector.load(weights)

    def wrapped(image):
        found = detect(image)
        found["boxes"] = found["boxes"] * side / 640
        found["labels"] = found["labels"] + shift
        found["names"] = ["ABCDEFG"[label] for label in found["labels"]]
        if masks is not None:
            found["masks"] = np.zeros((len(found["boxes"]), image.height, image.width), bool)
            corners = found["boxes"].clip(0).astype(int)
            for mask, (left, top, right, bottom) in zip(found["masks"], corners):
                mask[top:bottom, left:right] = masks
        return found

    return wrapped
"""


@pytest.fixture
def wrapper(store):
    Path("wrapper.py").write_text(WRAPPER)
    return {"flavor": "wrapper:load", "code_paths": [FLAVOR.removesuffix(":load")]}


@pytest.mark.parametrize(
    ("skill", "options"), [(0.3, {}), (0.9, {"side": 320}), (0.9, {"shift": 1})], ids=str
)
def test_other_weights_sizes_or_labels_do_not_become_champion(
    store, streets, wrapper, skill, options
):
    run_id = dm.log(streets.evaluate(weights_of(0.9)))
    decision = dm.register(GATE, run_id, weights_of(skill), flavor_options=options, **wrapper)
    assert (decision.passed, decision.trial_passed, versions(store)) == (False, False, [])
    assert decision.reasons[0].startswith("It does not agree with the evidence on 12 photos")
    assert store.get_run(run_id).data.tags["detmetrics.val.gate.detector"] == "failed"


def test_another_process_knows_the_photos_and_mlflow_does_not(store, streets):
    run_id = dm.log(streets.evaluate(weights_of(0.9)))
    dm.finish()
    command = [Path(sys.executable).with_name("mlflow-detmetrics"), "register", run_id, "--json"]
    command += ["--name", "detector", "--model", weights_of(0.3), "--flavor", FLAVOR, "--dry-run"]
    done = subprocess.run(command, capture_output=True)
    assert (done.returncode, json.loads(done.stdout)["trial_passed"]) == (1, False)
    stored = [Path("mlflow.db"), *filter(Path.is_file, Path("mlruns").rglob("*"))]
    assert not any(bytes(streets.photos) in file.read_bytes() for file in stored)


def test_without_photos_the_decision_says_so_and_wrong_ones_are_refused(store, streets):
    run_id = a_run(store, streets.evaluate(weights := weights_of()))
    decision = dm.register(GATE, run_id, weights, flavor=FLAVOR, dry_run=True)
    assert decision.passed
    assert "It was not compared with the evidence, because there are no photos" in str(decision)

    small = shutil.copytree(streets.photos, Path("small"))
    for file in small.iterdir():
        Image.open(file).reduce(2).save(file)
    with pytest.raises(dm.InputError, match="has none of the evaluation's photos"):
        dm.register(GATE, run_id, weights, flavor=FLAVOR, photos=small)
    shutil.copy(streets.photos / "3.png", small)
    (small / "4.png").write_bytes(b"damaged")
    decision = dm.register(GATE, run_id, weights, flavor=FLAVOR, photos=small)
    assert "It agrees with the evidence on 1 photo:" in str(decision)


def test_masks_must_be_there_and_as_good_as_the_evidences(store, streets, wrapper):
    def outlined(row):
        x, y, w, h = row["bbox"]
        return row | {"segmentation": [[x, y, x + w, y, x + w, y + h, x, y + h]]}

    truth = streets.coco | {"annotations": list(map(outlined, streets.coco["annotations"]))}
    how = {"photos": streets.photos, "class_map": CLASS_MAP, "iou_type": "segm", **wrapper}
    result = dm.evaluate_model(weights_of(), truth, flavor_options={"masks": True}, **how)
    gate, run_id = dm.Gate("detector", prefix="val/segm"), dm.log(result)
    for masks, passed, reason in [
        (None, False, "The evidence is of masks, and the model returns none"),
        (False, False, "Its masks have an mAP of 0.00 there"),
        (True, True, f"Its masks have an mAP of {result.summary['mAP']:.2f} there"),
    ]:
        decision = dm.register(
            gate, run_id, weights_of(), flavor_options={"masks": masks}, **wrapper
        )
        assert decision.passed == passed
        assert reason in str(decision)


def test_a_guessed_flavor_gives_way_to_raw_weights_unless_the_champion_serves(store, capsys):
    Path("good.py").write_text("load = lambda _: lambda _: dict(boxes=[], scores=[], labels=[])")
    Path("bad.py").write_text("def load(weights): raise ValueError('unknown layer')")
    target = {"boxes": [[10, 10, 50, 50]], "labels": [0]}

    def train(offered, **options):
        gate = dm.Gate("detector", alias="champion", tolerance=0)
        with dm.Recorder("a loop", dm.AutologOptions(register=gate, **options)) as recorder:
            recorder.update("val", [{**target, "scores": [0.9]}], [target])
            recorder.end_evaluation(step=0, weights=dm.Weights(0))
            recorder.saved_best(weights := weights_of(), dm.Weights(0))
            recorder.end_training(weights, flavor=offered)
        return capsys.readouterr().err

    assert "unknown layer.\n  These are raw weights" in train("bad:load")
    assert "failed, and is not registered" in train(None, flavor="bad:load")
    assert "The model loads as good:load" in train("good:load")
    assert "failed, and is not registered" in train("bad:load")
    assert "These are raw weights" in train("good:load", flavor="raw")
    assert versions(store) == [1, 2, 3]


def test_the_gate_knows_which_model_was_evaluated(store, streets, wrapper):
    options = {"flavor_options": {"side": 620}, **wrapper}
    run_id = a_run(store, streets.evaluate(weights := weights_of(), **options))
    other = weights_of(0.3, name="other.json")
    for model, how, reason in [
        (other, {}, "other weights"),
        (other, options, "other weights"),
        (weights, options | {"flavor_options": {"side": 640}}, "another flavor or other flavor_"),
    ]:
        decision = dm.register(GATE, run_id, model, **how)
        assert (decision.passed, versions(store)) == (False, [])
        assert decision.reasons[0].startswith(f"The evaluation is of {reason}")

    assert dm.register(GATE, run_id, weights, **wrapper).passed
    again = dm.evaluate_model("models:/detector/latest", streets.truth)
    assert (again.summary, again.model.name) == (dm.load(run_id).summary, "models:/detector/1")


def test_labels_that_a_map_left_out_stay_out(store, streets):
    """The model's label 2 must not pass for the truth's id 2."""
    classes = [{"id": 1, "name": "person"}, {"id": 2, "name": "car"}]
    rows = [row | {"category_id": row["category_id"] - 10} for row in streets.coco["annotations"]]
    rows = [row for row in rows if row["category_id"] < 3]
    coco = streets.coco | {"categories": classes, "annotations": rows}
    truth = dm.read_truth(coco, photos=streets.photos)
    result = dm.evaluate_model(weights_of(), truth, flavor=FLAVOR, class_map={0: 1, 1: 2})
    assert dm.register(GATE, dm.log(result), weights_of(), flavor=FLAVOR).trial_passed
    again = dm.evaluate_model("models:/detector/1", truth)
    assert (len(again.predictions), again.summary) == (len(result.predictions), result.summary)
