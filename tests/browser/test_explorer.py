"""Every number in the report leads to exactly the images that `matches` gives."""

import json
import re
from collections import Counter

import numpy as np
import pytest

import mlflow_detmetrics as dm
from tests.report.test_report import RESULTS
from tests.support import scenes
from tests.support.browser import chromium_page
from tests.support.report import Explorer, explorer_of, plain


@pytest.fixture(scope="module")
def folder(shared_data):
    return shared_data / "coco-val2017-50-detr"


@pytest.fixture(scope="module")
def detr(folder):
    return {
        size: dm.evaluate(folder / "truth.json", folder / f"predictions-{size}.json")
        for size in (800, 320)
    }


def files(rows):
    return sorted(rows["file_name"])


def of_class(rows, name):
    return rows[(rows["true_class"] == name) | (rows["predicted_class"] == name)]


def matrix_on(report):
    report.go("Confusions")
    labels = report.locator(".cells > *").evaluate_all("cells => cells.map((cell) => cell.title)")
    return {plain(cell): int(count) for count, _, cell in (each.partition(": ") for each in labels)}


def matrix_of(rows):
    sides = (rows[key].fillna("(background)") for key in ("true_class", "predicted_class"))
    return Counter(f"labelled {a}, predicted {b}" for a, b in zip(*sides, strict=True))


def follow_numbers(report, result):
    """From findings, classes and cells of the matrix."""
    for threshold in (0.3, 0.815, 0.99):
        report.set_threshold(threshold)
        rows = dm.matches(result, score_threshold=threshold)
        mistakes = rows[rows["outcome"] != "hit"]
        assert matrix_on(report) == matrix_of(rows)

        report.button("traffic light", "#findings").click()
        assert sorted(report.shown()) == files(of_class(mistakes, "traffic light")) != []

        report.go("Classes")
        report.button("car", "#classes").click()
        assert sorted(report.shown()) == sorted(set(of_class(rows, "car")["file_name"]))

        firsts = rows.drop_duplicates("outcome")
        for truth, predicted in zip(firsts["true_class"], firsts["predicted_class"], strict=True):
            cell = rows[
                rows["true_class"].isin([truth]) & rows["predicted_class"].isin([predicted])
            ]
            title = f"labelled {truth or '(background)'}, predicted {predicted or '(background)'}"
            report.locator(".cells > *").nth(list(matrix_on(report)).index(title)).click()
            assert sorted(report.shown()) == files(cell)

    every = dm.matches(result, score_threshold=0).query("error == 'localization'")
    report.button("banana", "#findings").click()
    assert sorted(report.shown()) == files(of_class(every, "banana"))
    report.button("poor localisation", "#findings").click()
    assert report.text("#found") == f"{every['image_id'].nunique()} images, {len(every)} cases"
    report.button("← Back").click()
    assert report.locator("#score").input_value() == "0.99"


def test_numbers_lead_to_their_images_in_the_file(detr, tmp_path):
    with explorer_of(detr[800], tmp_path) as report:
        follow_numbers(report, detr[800])


def test_numbers_lead_to_their_images_and_photos_in_mlflow(
    remote_store, shared_server, detr, folder
):
    runs = []
    for result in detr.values():
        runs.append(dm.log(result))
        dm.finish()
    dm.compare(*runs, resamples=50, log=True)
    experiment = remote_store.get_run(runs[0]).info.experiment_id
    with chromium_page(width=1400, height=900) as page:
        page.goto(
            f"{shared_server.uri}/#/experiments/{experiment}/runs/{runs[0]}/artifacts/val_report.html"
        )
        report = Explorer(page.frame_locator("iframe[sandbox]"))
        assert "val, step 0" in report.text("#run")
        follow_numbers(report, detr[800])

        report.locator("#folder").set_input_files(folder / "photos")
        report.button("Clear filters").click()
        report.filter(file="397133")
        report.locator("#gallery .tile").click()
        assert report.locator("#stages image").get_attribute("href").startswith("blob:")
        assert (
            report.text("#photo-note")
            == "The folder has 15 of 50 photos. Missing, or there more than once: 35."
        )

        both = f"detmetrics/val/comparisons/{runs[0]}/comparison.html"
        page.goto(f"{shared_server.uri}/#/experiments/{experiment}/runs/{runs[1]}/artifacts/{both}")
        page.reload()
        report = Explorer(page.frame_locator("iframe[sandbox]"))
        assert "significantly worse" in report.text("#changes")
        assert report.shown() == dm.changed_images(*runs)["file_name"].tolist()


@pytest.mark.parametrize(("seed", "protocol"), [(0, "coco"), (1, "coco"), (2, "voc")])
def test_the_matrix_is_exact_at_any_thresholds_by_class(seed, protocol, tmp_path):
    """Boxes and scores are coarse, so that detections compete, and tie, across classes."""
    random, names = np.random.default_rng(seed), {1: "a", 2: "b", 3: "c"}

    def anywhere():
        box = [*(4 * random.integers(0, 5, 2)).tolist(), 40, 40]
        return {
            "bbox": box,
            "image": int(random.integers(12)),
            "category": int(random.integers(1, 4)),
        }

    objects = [scenes.an_object(**anywhere(), iscrowd=at % 20 == 0) for at in range(70)]
    found = [
        scenes.a_detection(**anywhere(), score=random.integers(1, 10) / 10) for _ in range(150)
    ]
    truth = scenes.a_truth(objects, images=range(12), classes=names)
    result = dm.evaluate(truth, found, protocol=protocol)
    with explorer_of(result, tmp_path, score_threshold={"b": 0.7}) as report:
        assert matrix_on(report) == matrix_of(dm.matches(result, score_threshold={"b": 0.7}))
        for _ in range(8):
            thresholds = {name: random.integers(1, 10) / 10 for name in names.values()}
            for name, threshold in thresholds.items():
                report.set_threshold(threshold, f"for {name}")
            assert matrix_on(report) == matrix_of(dm.matches(result, score_threshold=thresholds))
            row = dm.operating_point(result, score_threshold=thresholds).per_class["c"]
            assert f"recall {row['recall']:.3f}" in report.text("#rates")


def test_filters_and_orders(tmp_path):
    truth, found = scenes.seeded_scene()
    for image in truth["images"]:
        image.update(file_name=f"{image['id']}.jpg", camera="ab"[image["id"] % 2])
    result = dm.evaluate(truth, found)
    rows = dm.matches(result).assign(area=lambda rows: rows["width"] * rows["height"])
    alarms = rows[rows["outcome"] == "false alarm"]
    with explorer_of(result, tmp_path) as report:
        report.filter(outcome="false alarms", view="crops", field="camera: b")
        assert sorted(report.shown()) == files(alarms[alarms["image_id"] % 2 == 1])
        report.filter(field="any", size="small")
        assert sorted(report.shown()) == files(alarms[alarms["area"] <= 32**2]) != []
        report.filter(size="any", file="1.JPG")
        assert sorted(report.shown()) == files(alarms[alarms["image_id"] % 10 == 1])
        report.filter(file="", sort="largest")
        assert report.shown()[:3] == alarms.nlargest(3, "area")["file_name"].tolist()
        report.filter(sort="lowest score")
        assert report.shown()[0] in {*alarms.nsmallest(1, "score", keep="all")["file_name"]}
        report.filter(outcome="everything", view="images", sort="file name")
        assert report.shown() == [f"{key}.jpg" for key in result.truth.images.ids]


def test_changes_and_suspects_are_those_of_the_frames(detr, folder, tmp_path):
    truth = json.loads((folder / "truth.json").read_text())
    truth["annotations"].reverse()
    baseline = dm.evaluate(truth, folder / "predictions-800.json")
    with explorer_of(detr[320], tmp_path, baseline=baseline) as report:
        for threshold in (None, 0.5):
            for scope in ("for all classes", "for the baseline") if threshold else ():
                report.set_threshold(threshold, scope)
            changes = dm.changed_images(detr[800], detr[320], score_threshold=threshold)
            report.go("Changes")
            report.button(f"{len(changes)} images", "#changes").click()
            assert report.shown() == changes["file_name"].tolist()
            report.button(f"{changes['broken'].sum()} objects", "#changes").click()
            assert set(report.shown()) == {*changes.query("broken > 0")["file_name"]}
        report.locator("#gallery .tile").first.click()
        report.locator("#cases button").first.focus()
        assert report.text("#pointed").startswith("Baseline, hit: ")
        assert ". Candidate, broken, missed: " in report.text("#pointed")
        report.button("Close").click()

        report.button("See all").click()
        assert report.shown() == dm.label_issues(detr[320])["file_name"].tolist()


@pytest.mark.parametrize("name", RESULTS)
def test_every_kind_of_result_can_be_explored(name, tmp_path):
    result = RESULTS[name]()
    with explorer_of(result, tmp_path, baseline=result) as report:
        rows = dm.matches(result, iou=result.protocol.iou_thresholds[0])
        assert matrix_on(report) == matrix_of(rows)
        assert report.shown() == []
        report.button("Clear filters").click()
        assert len(report.shown()) == len(result.truth.images)
        report.locator("#gallery .tile").first.click()
        report.locator("#all-labels").check()
        words = report.locator("body").inner_text().replace("mAP is undefined", "")
        assert not re.search("NaN|undefined|Infinity|null", words)
