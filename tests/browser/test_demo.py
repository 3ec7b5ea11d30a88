"""The demo, as a newcomer sees it in the real MLflow UI."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import mlflow
import pytest

import mlflow_detmetrics as dm
from tests.support.browser import chromium_page
from tests.support.scenes import a_truth, an_object, found_exactly

RUNS = "simulated-small", "simulated-large"
LOADED_PICTURES = """count => new Set(
    [...document.images].filter(each => each.naturalWidth > 300).map(each => each.src)
).size >= count"""


@pytest.fixture(scope="module")
def page():
    with chromium_page(width=1500, height=1100) as page:
        yield page


@pytest.fixture(scope="module")
def demo(page, shared_server, tmp_path_factory):
    spool = tmp_path_factory.mktemp("spool")
    settings = {"MLFLOW_TRACKING_URI": shared_server.uri, "MLFLOW_DETMETRICS_SPOOL": str(spool)}
    command = [Path(sys.executable).with_name("mlflow-detmetrics"), "demo", "--epochs", "3"]
    done = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, check=True
    )
    assert "simulated" in done.stdout.splitlines()[0]
    (link,) = re.findall(r"http://\S+", done.stdout)
    experiment = re.search(r"experiments/(\d+)", link)[1]
    runs = mlflow.MlflowClient(shared_server.uri).search_runs([experiment])
    run_ids = [run.info.run_id for run in runs]
    return SimpleNamespace(link=link, ui=shared_server.uri, experiment=experiment, run_ids=run_ids)


def find_chart(page, demo, pattern):
    page.goto(demo.link)
    page.get_by_placeholder("Search metric charts").fill(pattern)


@pytest.mark.parametrize("key", ["val/mAP", "val/pr_curve/IoU_50", "val/pr_curve_IoU_50"])
def test_the_printed_link_charts_both_runs(page, demo, key):
    find_chart(page, demo, f"^{key}$")
    card = page.get_by_test_id("experiment-view-compare-runs-card").filter(has_text=f"({key})")
    for name in RUNS:
        card.get_by_text(f"{name} ({key})").wait_for()
    lines = card.locator(".scatterlayer .js-line")
    lines.nth(1).wait_for(state="attached")
    assert len({line.get_attribute("d") for line in lines.all()}) == 2
    assert len({line.evaluate("line => line.style.stroke") for line in lines.all()}) == 2


def test_map_and_the_pr_chart_are_in_the_first_section(page, demo):
    find_chart(page, demo, "")
    headings = page.get_by_test_id("experiment-view-compare-runs-card").get_by_role("heading")
    headings.get_by_text("val/mAP", exact=True).hover()
    titles = []
    for _ in range(8):  # Charts are drawn only as they come into view.
        titles += [title for title in headings.all_inner_texts() if title not in titles]
        page.mouse.wheel(0, 250)
        page.wait_for_timeout(500)
    assert "val/mAP" in titles[:6]
    assert "val/pr_curve_IoU_50" in titles[:20]


def test_pictures_have_a_step_slider(page, demo):
    find_chart(page, demo, "^val_pr_curves$")
    card = page.get_by_test_id("experiment-view-compare-runs-card").filter(has_text="val_pr_curves")
    first = card.locator("img").first.get_attribute("src")
    page.wait_for_function(LOADED_PICTURES, arg=1)
    shown, picture = (
        card.get_by_role("slider").bounding_box(),
        card.locator("img").first.bounding_box(),
    )
    assert picture["width"] == pytest.approx(picture["height"], abs=1)
    assert picture["y"] + 0.4 * picture["height"] < shown["y"]  # Below that, it is blank.
    slider = card.get_by_role("slider")
    assert slider.get_attribute("aria-valuemax") == "2"
    slider.press("End")
    card.locator(f"img:not([src='{first}'])").first.wait_for()


def test_tables_render_as_tables(page, demo):
    run = f"experiments/{demo.experiment}/runs/{demo.run_ids[0]}"
    page.goto(f"{demo.ui}/#/{run}/artifacts/detmetrics/val/per_class.json")
    page.get_by_role("columnheader", name="AP_50").wait_for()
    assert page.get_by_role("cell", name="motorcycle").count() == 1


def test_the_class_table_sorts_by_value(page, remote_store, shared_server):
    objects = [an_object(image=n, category=label) for n in range(20) for label in (1, 2, 3)]
    truth = a_truth(objects, classes={1: "poor", 2: "perfect", 3: "good"})
    reached = {1: 1, 2: 20, 3: 10}
    found = [each for each in objects if each["image_id"] < reached[each["category_id"]]]
    run = remote_store.get_run(dm.log(dm.evaluate(truth, found_exactly(found)))).info
    address = f"experiments/{run.experiment_id}/runs/{run.run_id}"
    page.goto("about:blank")
    page.goto(f"{shared_server.uri}/#/{address}/artifacts/detmetrics/val/per_class.json")

    orders = []
    for _ in range(2):
        page.get_by_role("button", name="AP", exact=True).click()
        names = page.get_by_role("cell", name=re.compile("^(poor|good|perfect)$"))
        orders.append(names.all_inner_texts())
    assert sorted(orders) == [["perfect", "good", "poor"], ["poor", "good", "perfect"]]


def test_the_runs_table_and_the_models_page_lead_to_the_champion(page, demo):
    experiment = f"{demo.ui}/#/experiments/{demo.experiment}"
    page.goto("about:blank")
    page.goto(f"{experiment}/runs?workflowType=machine_learning")
    page.get_by_text("simulated_data").first.wait_for()
    link = page.get_by_role("link", name="simulated-detector").first.get_attribute("href")
    page.goto(f"{demo.ui}/{link}")
    page.get_by_text("at least the required 0.4").wait_for()
    assert page.get_by_text("300 images with 1,800 objects").is_visible()
    assert page.get_by_text("@ champion").is_visible()

    page.set_viewport_size({"width": 3000, "height": 1100})  # Columns out of sight are not drawn.
    page.goto(f"{experiment}/models?workflowType=machine_learning")
    page.locator("a[href*='models/simulated-detector/versions/1']").wait_for()
    page.get_by_text("simulated_data").first.wait_for()
    page.get_by_text("val/mAP", exact=True).wait_for()
    assert page.get_by_text("Not registered").count() == 0
    page.set_viewport_size({"width": 1500, "height": 1100})


def test_the_side_by_side_view_shows_each_runs_picture(page, demo):
    query = f"runs={json.dumps(demo.run_ids)}&experiments={json.dumps([demo.experiment])}"
    page.goto(f"{demo.ui}/#/compare-runs?{query}")
    picture = page.get_by_text("val_confusion_matrix.png")
    picture.wait_for()
    if (close := page.get_by_role("button", name="Close").first).is_visible():
        close.click()  # The UI opens with a side panel that covers the list.
    picture.click()
    page.wait_for_function(LOADED_PICTURES, arg=2)
    assert page.get_by_alt_text("val_confusion_matrix.png").count() == 2
