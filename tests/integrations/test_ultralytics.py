"""Real Ultralytics jobs. They run once, in `ultralytics_jobs.py`, and the tests read their runs."""

import csv
import json
from importlib.util import find_spec
from pathlib import Path

import pytest
from pycocotools.cocoeval import COCOeval

from mlflow_detmetrics.tracking import keys
from tests.integrations.photos import photo_sizes
from tests.integrations.reference import summary_of
from tests.integrations.registry import download, judged, versions
from tests.support.reference import as_coco
from tests.support.ultralytics_project import SIGMAS, Project, with_shapes

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "docs" / "examples" / "train_ultralytics.py"
BANDS = ("small", "medium", "large")
SUMMARY = (
    *("mAP", "mAP_50", "mAP_75", *(f"mAP_{band}" for band in BANDS)),
    *("mAR_1", "mAR_10", "mAR_100", *(f"mAR_{band}" for band in BANDS)),
)

pytestmark = pytest.mark.skipif(not find_spec("ultralytics"), reason="needs ultralytics")


@pytest.fixture(scope="module")
def example(tmp_path_factory, empty_database):
    project = Project(tmp_path_factory.mktemp("ultralytics"), empty_database)
    project.run(EXAMPLE, experiment="example")
    return project


@pytest.fixture(scope="module")
def project(example):
    example.derive_data_sets()
    (example.folder / "truth.json").write_text(json.dumps(official(example.truth("a", "b"))))
    (example.folder / "other-truth.json").write_text(json.dumps(example.truth("train")))
    (example.folder / "shapes-truth.json").write_text(
        json.dumps(official(with_shapes(example.truth("a", "b"))))
    )
    example.run(ROOT / "tests" / "support" / "ultralytics_jobs.py", experiment="jobs")
    return example


def official(truth):
    """With what label files cannot hold: other class ids, crowds, and areas of masks."""
    categories = [{**each, "id": 7 - each["id"]} for each in truth["categories"]]
    objects = [
        {**row, "category_id": 7 - row["category_id"], "iscrowd": int(at % 5 == 0)}
        | {"area": row["bbox"][2] * row["bbox"][3] * 0.8}
        for at, row in enumerate(truth["annotations"])
    ]
    return {**truth, "categories": categories, "annotations": objects}


def pycocotools(truth, predictions):
    run = COCOeval(as_coco(truth), as_coco({**truth, "annotations": predictions}), "bbox")
    run.evaluate()
    run.accumulate()
    run.summarize()
    return dict(zip(SUMMARY, run.stats, strict=True))


def logged(project, job, prefix="val", step=0):
    return {key: dict(project.curve(job, f"{prefix}/{key}"))[step] for key in SUMMARY}


def assert_agrees(project, job, *, prefix="val", step=0, folders=("a", "b")):
    truth = project.truth(*folders)
    expected = pycocotools(truth, project.predictions(job, step, truth))
    assert expected["mAP"] > 0.01
    assert logged(project, job, prefix, step) == pytest.approx(expected, abs=1e-9)
    assert project.warnings(job) == []
    return expected


def steps(project, job, key):
    return [step for step, _ in project.curve(job, key)]


def test_the_example_learns_and_logs_each_epoch(example):
    assert steps(example, "example", "val/mAP") == list(range(16))
    assert example.curve("example", "val/mAP_50")[-1][1] > 0.2


def test_autolog_before_the_import_attaches_without_importing(example):
    script = """
import sys, mlflow_detmetrics as dm
dm.autolog()
assert "ultralytics" not in sys.modules and "torch" not in sys.modules
from ultralytics import YOLO
YOLO("training/weights/best.pt").val(data="shapes/data.yaml", imgsz=128, plots=False)
"""
    example.run("-c", script, experiment="early")
    assert steps(example, "early", "val/mAP") == [0]


def run_script(example, script, experiment):
    opening = """
import mlflow_detmetrics as dm
from ultralytics import YOLO
from ultralytics.utils import SETTINGS
dict.update(SETTINGS, mlflow=False)  # Its own `update` would write to the settings file.
model = YOLO("training/weights/best.pt")
data = dict(data="shapes/data.yaml", imgsz=128, plots=False)
"""
    example.run("-c", opening + script, experiment=experiment)
    (run,) = example.runs(experiment)
    return run


def test_a_validation_when_training_ends_joins_its_run(example):
    script = """
dm.autolog()
model.add_callback("on_train_end", lambda it: YOLO(it.best).val(**data, split="train"))
model.train(**data, epochs=1)
"""
    assert run_script(example, script, "afterwards").info.status == "FINISHED"
    assert steps(example, "afterwards", "train/mAP") == [0]


def test_other_weights_in_the_trainers_validator_do_not_pass_for_the_best(example):
    script = """
dm.autolog()
model.add_callback("on_model_save", lambda it: it.validator(model=YOLO("small.yaml").model))
model.train(**data, epochs=1)
import mlflow
(run,) = mlflow.search_runs(experiment_names=["other-weights"], output_format="list")
assert dm.load(run.info.run_id, step="checkpoint").summary["mAP"] > 0.05
"""
    run_script(example, script, "other-weights")
    untrained, trained = (value for _, value in example.curve("other-weights", "val/mAP"))
    assert untrained < 0.05 < trained


def test_photos_are_found_by_their_file_names(example):
    script = """
dm.autolog(embed_photos=True, photos="shapes/images/val")
model.val(**data)
"""
    assert photo_sizes(example.client, run_script(example, script, "photos"))


def test_photos_need_no_folder(example):
    script = """
dm.autolog(embed_photos=True)
model.val(**data)
"""
    assert photo_sizes(example.client, run_script(example, script, "own-photos"))


@pytest.mark.parametrize("job", ["its-callback", "no-callback"])
def test_a_training_logs_each_epoch_to_one_run(project, job):
    (run,) = project.runs(job)
    assert run.info.status == "FINISHED"
    assert steps(project, job, "val/mAP") == [0, 1]
    for step in (0, 1):
        expected = assert_agrees(project, job, step=step)
        assert all(expected[f"mAP_{band}"] > 0 for band in BANDS)


def test_steps_line_up_with_ultralytics_which_adds_one_for_the_best_checkpoint(project):
    assert steps(project, "its-callback", "metrics/mAP50B") == [0, 1, 2]


def test_logging_is_finished_before_ultralytics_ends_its_run(project):
    (run,) = project.runs("its-callback")
    ours = [key for key in run.data.metrics if key.startswith("val/") and "loss" not in key]
    history = [project.client.get_metric_history(run.info.run_id, key) for key in ours]
    assert max(point.timestamp for points in history for point in points) <= run.info.end_time


def test_a_training_that_raises_fails_the_run_and_keeps_its_points(project):
    assert [run.info.status for run in project.runs("raises")] == ["FAILED"]
    assert steps(project, "raises", "val/mAP") == [0]


def test_best_pt_is_registered_with_the_numbers_of_its_closing_validation(
    project, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with (project.folder / "gated" / "results.csv").open() as file:
        fitness = [float(row["metrics/mAP50-95(B)"]) for row in csv.DictReader(file)]
    truth = project.truth("a", "b")
    closing = pycocotools(truth, project.predictions("gated", 3, truth))["mAP"]
    epoch = max(range(3), key=lambda at: (fitness[at], at))
    assert epoch < 2
    assert judged(project.client, "shapes") == (epoch, pytest.approx(closing, abs=1e-9))
    assert steps(project, "gated", "val/mAP") == [0, 1, 2]
    best = project.folder / "gated" / "weights" / "best.pt"
    assert (download(project.client, "shapes") / "best.pt").read_bytes() == best.read_bytes()


def test_the_best_checkpoints_evidence_is_kept_without_a_gate(project):
    (run,) = project.runs("no-callback")
    assert keys.evidence_tag("val", "checkpoint") in run.data.tags


def test_neither_a_crash_nor_a_misspelt_class_registers(project):
    assert sorted(version.name for version in versions(project.client)) == ["masks", "shapes"]
    assert project.runs("misspelt") == []


def test_a_validation_from_a_callback_joins_the_training(project):
    for prefix in ("val", "test"):
        assert steps(project, "test-each-epoch", f"{prefix}/mAP") == [0, 1]


def test_our_failure_is_said_once_and_training_goes_on(project):
    (warning,) = project.warnings("wrong-truth")
    assert "the truth lists no such image" in warning
    assert len((project.folder / "wrong-truth" / "results.csv").read_text().splitlines()) == 1 + 2


def test_two_processes_log_once_with_the_settings_and_the_run_of_their_parent(project):
    assert len(list(project.folder.glob("seen/two-processes-1-*"))) == 2
    assert steps(project, "two-processes", "held_out/mAP") == [0, 1]
    assert_agrees(project, "two-processes", prefix="held_out", step=1)


def test_rt_detr_which_stretches_its_images_agrees_with_pycocotools(project):
    truth = project.truth("a", "b")
    expected = pycocotools(truth, project.predictions("rt-detr", 0, truth))
    assert expected["mAP"] > 0.005
    assert steps(project, "rt-detr", "val/mAP") == [11]  # With val=False, only the last epoch.
    assert logged(project, "rt-detr", step=11) == pytest.approx(expected, abs=1e-9)


def test_a_diverged_model_is_still_logged(project):
    assert steps(project, "diverged", "val/mAP") == [0]


@pytest.mark.parametrize("job", ["rect", "segment", "pose"])
def test_a_validation_agrees_with_pycocotools(project, job):
    truth = project.truth("a", "b")
    assert len({row["image_id"] for row in truth["annotations"]}) < len(truth["images"])
    assert_agrees(project, job)
    assert [run.info.status for run in project.runs(job)] == ["FINISHED"]


def test_the_test_split_agrees_with_the_saved_json(project):
    assert_agrees(project, "square", prefix="test", folders=["val"])
    rows = json.loads((project.folder / "square" / "predictions.json").read_text())
    rows = [{**row, "category_id": row["category_id"] - 1} for row in rows]
    rounded = pycocotools(project.truth("val"), rows)
    assert logged(project, "square", "test") == pytest.approx(rounded, abs=1e-4)


def test_classes_have_the_models_names(project):
    (run,) = project.runs("rect")
    assert {"red", "blue"} <= {key.rpartition("/")[2] for key in run.data.metrics}


def test_single_cls_merges_the_classes(project):
    truth = project.truth("a", "b")
    truth["annotations"] = [{**row, "category_id": 0} for row in truth["annotations"]]
    expected = pycocotools(truth, project.predictions("single-class", 0, truth))
    assert logged(project, "single-class") == pytest.approx(expected, abs=1e-9)
    (run,) = project.runs("single-class")
    assert not any("red" in key.split("/") for key in run.data.metrics)


@pytest.mark.parametrize("job", ["official-truth", "two-processes-its-callback"])
def test_official_truth_is_joined_by_file_name_and_class_name(project, job):
    truth = official(project.truth("a", "b"))
    rows = project.predictions(job, 0, truth)
    expected = pycocotools(truth, [{**row, "category_id": 7 - row["category_id"]} for row in rows])
    assert logged(project, job) == pytest.approx(expected, abs=1e-9)
    assert expected != pytest.approx(logged(project, "rect"), abs=1e-3)


def assert_shapes_agree(project, job, iou_type, *, sigmas=SIGMAS, is_official=False):
    truth = with_shapes(project.truth("a", "b"))
    rows = project.predictions(job, 0, truth)
    if is_official:
        truth = official(truth)
        rows = [{**row, "category_id": 7 - row["category_id"]} for row in rows]
    expected = summary_of(truth, rows, iou_type, sigmas)
    assert 0.01 < expected["mAP"] < 0.9
    (run,) = project.runs(job)
    found = {key: run.data.metrics.get(f"val/{iou_type}/{key}", -1) for key in expected}
    assert found == pytest.approx(expected, abs=1e-9)
    assert project.warnings(job) == []


def prefixes(project, job):
    (run,) = project.runs(job)
    summaries = (key for key in run.data.metrics if key.endswith("/mAP") and "/best/" not in key)
    return {key.removesuffix("/mAP") for key in summaries}


@pytest.mark.parametrize(
    ("job", "iou_type"), [("segment", "segm"), ("full-resolution", "segm"), ("pose", "keypoints")]
)
def test_masks_and_poses_are_logged_beside_boxes(project, job, iou_type):
    assert prefixes(project, job) == {"val", f"val/{iou_type}"}
    assert_shapes_agree(project, job, iou_type)


@pytest.mark.parametrize(
    ("job", "iou_type"), [("official-shapes", "segm"), ("official-poses", "keypoints")]
)
def test_official_truth_serves_every_type_and_sigmas_only_poses(project, job, iou_type):
    assert prefixes(project, job) == {"val", f"val/{iou_type}"}
    assert_shapes_agree(project, job, iou_type, sigmas=[0.4], is_official=True)


def test_a_truth_without_masks_still_scores_the_boxes(project):
    assert prefixes(project, "truth-without-masks") == {"val"}
    (warning,) = project.warnings("truth-without-masks")
    assert "none in truth.json. That evaluation's masks are not logged." in warning


def test_poses_keep_cocos_protocol_beside_another(project):
    assert prefixes(project, "voc-and-poses") == {"val/voc", "val/keypoints"}
    assert_shapes_agree(project, "voc-and-poses", "keypoints")


def test_an_explicit_type_is_logged_alone(project):
    assert prefixes(project, "masks-alone") == {"val/segm"}
    assert_shapes_agree(project, "masks-alone", "segm")


def test_a_type_that_the_task_lacks_is_declined_once(project):
    (warning,) = project.warnings("no-masks")
    assert "it predicts nothing for iou_type 'segm'" in warning
    assert project.runs("no-masks") == []


def test_a_gate_on_masks_registers_with_the_numbers_of_whole_masks(project):
    truth = with_shapes(project.truth("a", "b"))
    closing = project.predictions("whole-masks", 0, truth)
    masks = summary_of(truth, closing, "segm")["mAP"]
    assert masks != pytest.approx(pycocotools(truth, closing)["mAP"], abs=1e-3)
    assert judged(project.client, "masks") == (0, pytest.approx(masks, abs=1e-9))


def test_outlines_stand_for_rotated_boxes_where_ultralytics_takes_them_so(project):
    assert steps(project, "rotated", "val/obb/mAP") == [0, 1]
    assert project.warnings("rotated") == []


@pytest.mark.parametrize("job", ["classify", "disabled"])
def test_nothing_is_logged_or_said(project, job):
    assert project.runs(job) == []
    assert project.warnings(job) == []
