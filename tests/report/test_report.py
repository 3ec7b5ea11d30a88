"""The report's contents, for results of every kind."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import mlflow_detmetrics as dm
from mlflow_detmetrics.cli import main
from mlflow_detmetrics.report.plots.canvas import to_png
from tests.benchmarks import workloads
from tests.support import scenes
from tests.support.report import column, data_of
from tests.support.scenes import a_detection, a_truth, an_object, found_exactly
from tests.tracking.runs import a_result, artifacts, only_run

CASES = Path(__file__).parents[1] / "cases"


def page_of(result, folder, **options):
    return dm.write_report(result, folder / "report.html", **options).read_text("utf-8")


def findings(page):
    section = re.search(r'<section id="findings".*?</section>', page, re.S)[0]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", section)).split())


def sections(page):
    return set(re.findall(r'<section id="(\w+)"', page))


def case(name):
    return dm.evaluate(CASES / name / "truth.json", CASES / name / "predictions.json")


def lvis_result():
    truth, predictions = scenes.seeded_scene()
    for image in truth["images"]:
        image.update(neg_category_ids=[1], not_exhaustive_category_ids=[2])
    for category in truth["categories"]:
        category["frequency"] = "c"
    return dm.evaluate(truth, predictions, protocol="lvis")


RESULTS = {
    "no predictions": lambda: case("no-predictions"),
    "no objects": lambda: case("no-objects"),
    "logits": lambda: case("logit-scores"),
    "huge scores": lambda: case("scores-beyond-float32"),
    "flat box": lambda: case("zero-size-box"),
    "perfect": lambda: a_result(4),
    "all wrong": lambda: dm.evaluate(a_truth([an_object()]), [a_detection([300, 300, 9, 9])]),
    "masks": lambda: dm.evaluate(*scenes.mask_scene(0), iou_type="segm"),
    "keypoints": lambda: dm.evaluate(*scenes.pose_scene(0), iou_type="keypoints"),
    "voc": lambda: dm.evaluate(*scenes.seeded_scene(), protocol="voc"),
    "iou 0.3": lambda: dm.evaluate(*scenes.seeded_scene(), iou_thresholds=0.3),
    "lvis": lvis_result,
}


@pytest.mark.parametrize("name", RESULTS)
def test_every_kind_of_result_has_findings_and_pictures(name, tmp_path):
    result = RESULTS[name]()
    page = page_of(result, tmp_path)
    assert set(re.findall(r'data-show="(\w+)"', page)) <= sections(page)
    assert "Details" in findings(page)
    assert not re.search(r"\b(nan|None|inf)\b", page.partition("<script")[0])
    assert "NaN" not in json.dumps([*data_of(page)["classScores"], data_of(page)["unit"]])
    figures = dm.plot_errors(dm.error_breakdown(result)), dm.plot_worst_images(result)
    assert all(to_png(figure).startswith(b"\x89PNG") for figure in figures)


def test_what_does_not_apply_is_left_out(tmp_path):
    assert "calibration" not in sections(page_of(case("logit-scores"), tmp_path))
    assert "labels" not in sections(page := page_of(case("no-predictions"), tmp_path))
    assert "every object is missed" in findings(page)
    assert "no objects to find" in findings(page_of(case("no-objects"), tmp_path))


def test_the_findings_on_detr(shared_data, tmp_path):
    data = shared_data / "coco-val2017-50-detr"
    result = dm.evaluate(data / "truth.json", data / "predictions-800.json")
    text = findings(page := page_of(result, tmp_path))
    gain = dm.error_breakdown(result)["localization"].gain
    assert f"costliest error is poor localisation: a fix would add {gain:.3f}" in text
    assert "A fix pays most in banana (+0.021), sink (+0.008) and spoon (+0.007)" in text
    assert "Small objects are the weak size" in text
    assert "overconfident" in text
    assert "slices" not in sections(page)
    advised = float(re.search(r"score threshold of ([\d.]+\d)", text)[1])
    best = dm.operating_point(result).f_score
    assert dm.operating_point(result, score_threshold=advised).f_score == best


def test_notes_come_first(tmp_path):
    objects = [an_object([50, 60, 20, 30], image=image) for image in range(30)]
    corners = [a_detection([50, 60, 70, 90], image=image) for image in range(30)]
    text = findings(page_of(dm.evaluate(a_truth(objects), corners), tmp_path))
    assert text.index("xyxy") < text.index("Details")


def test_a_weak_slice_is_named(tmp_path):
    objects = [an_object(image=image) for image in range(20)]
    truth = a_truth(objects)
    for image in truth["images"]:
        image.update(light="day" if image["id"] < 10 else "night", license=image["id"] % 2)
    page = page_of(dm.evaluate(truth, found_exactly(objects[:12])), tmp_path)
    assert "Where light is night, mAP is 0.208, against 1.000 where it is day" in findings(page)
    assert "license" not in page.partition("<script")[0]


def test_loose_boxes_at_a_strict_threshold_are_not_called_unrelated(tmp_path):
    result = dm.evaluate(
        a_truth([an_object()]), [a_detection([12, 12, 40, 40])], iou_thresholds=0.9
    )
    assert result.summary["mAP"] == 0
    assert "gain lies in a tighter fit" in findings(page_of(result, tmp_path))


def test_the_cure_for_a_weak_size_does_not_depend_on_the_order_of_bands(tmp_path):
    objects = [an_object([0, 0, 10, 10]), an_object([50, 50, 90, 90])]
    bands = {"big": (400, 1e10), "tiny": (0, 400)}
    result = dm.evaluate(a_truth(objects), found_exactly(objects[1:]), area_ranges=bands)
    assert "for big ones. Raise the input resolution" in findings(page_of(result, tmp_path))


def test_a_rare_class_that_is_always_taken_for_another_is_named(tmp_path):
    names = {1: "person", 2: "rider", 3: "bus", 4: "truck"}
    pairs = [(1, 2)] * 9 + [(1, 1)] * 200 + [(3, 4)] * 7
    objects = [an_object(image=at, category=label) for at, (label, _) in enumerate(pairs)]
    found = [a_detection(image=at, category=label) for at, (_, label) in enumerate(pairs)]
    text = findings(page_of(dm.evaluate(a_truth(objects, classes=names), found), tmp_path))
    assert "7 of 7 bus objects are taken for truck" in text
    assert "for rider" not in text


@pytest.mark.parametrize(
    ("hits_of_100", "verdict"),
    [
        ({0.55: 55, 0.95: 95}, "about as sure as they say"),
        ({0.55: 88, 0.95: 62}, "Some scores are overconfident, and others underconfident"),
        ({0.25: 80, 0.95: 95}, "The scores are underconfident"),
        ({0.55: 20, 0.95: 60}, "The scores are overconfident"),
    ],
)
def test_gaps_in_calibration_do_not_cancel(hits_of_100, verdict, tmp_path):
    cases = [(score, at < hits) for score, hits in hits_of_100.items() for at in range(100)]
    objects = [an_object(image=at) for at, (_, is_hit) in enumerate(cases) if is_hit]
    found = [a_detection(image=at, score=score) for at, (score, _) in enumerate(cases)]
    result = dm.evaluate(a_truth(objects, images=range(200)), found)
    assert verdict in findings(page_of(result, tmp_path))


@pytest.mark.parametrize("scale", [1, 1e-4, 30])
def test_the_slider_can_tell_every_two_scores_apart_and_keeps_exactly_those_above(scale, tmp_path):
    scores = scale * (1 - np.random.default_rng(0).uniform(0, 0.01, 120))
    objects = [an_object(image=at) for at in range(len(scores))]
    found = [a_detection(image=at, score=score) for at, score in enumerate(scores.tolist())]
    (run,) = data_of(page_of(dm.evaluate(a_truth(objects), found), tmp_path))["runs"]
    levels = column(run["rows"]["level"])[run["objects"] :]
    assert len(set(levels)) == len(scores)
    for level, stop in enumerate(run["stops"]):
        assert (levels >= level).sum() == (scores >= stop).sum()


def test_names_of_fields_in_notes_are_code(tmp_path):
    truth, predictions = scenes.pose_scene(0)
    for row in truth["annotations"]:
        row.pop("area", None)
    page = page_of(dm.evaluate(truth, predictions, iou_type="keypoints"), tmp_path)
    assert "without <code>area</code>" in page
    assert "`" not in findings(page)


def test_the_reliability_picture_shows_the_bins():
    bins = dm.calibration(dm.evaluate(*scenes.seeded_scene()))
    _, line = dm.plot_calibration(bins).axes[0].lines
    assert np.array_equal(line.get_ydata(), bins.precision[bins.detections > 0])


@pytest.mark.parametrize("name", ["coco", "many-classes"])
def test_half_a_million_detections_take_under_5_mb_and_the_page_says_what_it_lacks(name, tmp_path):
    workload = workloads.make(workloads.SHAPES[name])
    result = dm.evaluate(workload.truth, workload.rows)
    page = page_of(result, tmp_path)
    assert len(page.encode()) < 5_000_000
    (run,) = data_of(page)["runs"]
    assert run["stops"][run["start"]] == dm.operating_point(result).short_threshold
    count = (result.predictions.scores[result.scene.scored] < run["stops"][0]).sum()
    assert f"{count:,} detections with a score under {run['stops'][0]}" in " ".join(page.split())


def test_a_baseline_on_other_truth_is_refused_and_leaves_no_file(tmp_path):
    first, second = (dm.evaluate(*scenes.seeded_scene(seed)) for seed in (0, 1))
    with pytest.raises(dm.InputError, match="the truth differs"):
        page_of(first, tmp_path, baseline=second)
    with pytest.raises(dm.InputError, match=r"or load\(run_id\)"):
        page_of(first, tmp_path, baseline="0123")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("path", ["absent/report.html", "."])
def test_an_unwritable_path_leaves_nothing_behind(path, tmp_path):
    with pytest.raises(dm.InputError, match="cannot be written"):
        dm.write_report(a_result(), tmp_path / path)
    assert list(tmp_path.iterdir()) == []


def test_a_path_that_is_no_path_is_refused():
    with pytest.raises(dm.InputError, match="path is None"):
        dm.write_report(a_result(), None)


def test_eval_writes_the_report_before_it_logs(store):
    files = [str(CASES / "tied-scores" / name) for name in ("truth.json", "predictions.json")]
    for options in (["--report", "absent/report.html"], ["--embed-photos"]):
        assert CliRunner().invoke(main, ["eval", *files, *options]).exit_code == 2
    assert CliRunner().invoke(main, ["eval", *files, "--report", "report.html"]).exit_code == 0
    assert "What to do next" in Path("report.html").read_text("utf-8")
    assert "val_report.html" in artifacts(store, only_run(store).info.run_id)


def test_finish_adds_the_analyses(store):
    result = dm.evaluate(*scenes.seeded_scene())
    run_id = dm.log(result)
    added = {"val_report.html", "val_errors.png", "val_calibration.png", "val_worst_images.png"}
    assert not added & artifacts(store, run_id)
    dm.finish()
    assert added <= artifacts(store, run_id)
    assert "per_image.json" in artifacts(store, run_id, "detmetrics/val")
    metrics = store.get_run(run_id).data.metrics
    assert metrics["val/calibration_error"] == dm.calibration(result).error
    for kind, error in dm.error_breakdown(result).items():
        assert [metrics[f"val/errors/{kind}/{key}"] for key in ("count", "gain")] == [*error[:2]]


def test_masks_of_noise_stay_within_the_room_for_outlines(tmp_path):
    noise = scenes.compressed(np.random.default_rng(0).random((480, 640)) > 0.9)
    truth = a_truth([an_object(segmentation=noise)])
    truth["images"][0].update(width=640, height=480)
    found = [a_detection(segmentation=noise, score=1 / at) for at in range(1, 400)]
    result = dm.evaluate(truth, found, iou_type="segm", max_detections=400)
    counts = column(data_of(page_of(result, tmp_path))["runs"][0]["outlines"]["counts"])
    assert counts[:2].all()
    assert counts.sum() < 1_500_000
