"""The report, inside MLflow's artifact viewer and as a file."""

import pytest

import mlflow_detmetrics as dm
from tests.support.browser import chromium_page
from tests.support.scenes import seeded_scene

NAMES = ["</script><script>window.ran=1</script>", '"><img src=x onerror=window.ran=1>', "zebra"]
FILE_NAME = "<img src=y onerror=window.ran=1>{}.jpg"


@pytest.fixture(scope="module")
def result():
    truth, predictions = seeded_scene()
    for category, name in zip(truth["categories"], NAMES, strict=True):
        category["name"] = name
    for image in truth["images"]:
        image.update(file_name=FILE_NAME.format(image["id"]), camera=f"<u>{image['id'] % 2}")
    return dm.evaluate(truth, predictions)


def class_names(report):
    return report.locator("#classes tbody tr:visible td:first-child").all_text_contents()


def test_the_report_works_in_the_artifact_viewer(remote_store, shared_server, result):
    run_id = dm.log(result)
    dm.finish()
    experiment = remote_store.get_run(run_id).info.experiment_id
    with chromium_page(width=1700, height=1100) as page:
        run = f"experiments/{experiment}/runs/{run_id}"
        page.goto(f"{shared_server.uri}/#/{run}/artifacts/val_report.html")
        report = page.frame_locator("iframe[sandbox]")
        report.get_by_text("What to do next").wait_for()

        by_objects = sorted(NAMES, key=lambda name: result.per_class[name]["objects"])
        for expected in (by_objects, by_objects[::-1]):
            report.get_by_role("button", name="objects").click()
            assert class_names(report) == expected
        report.get_by_label("Search classes").fill("</SCRIPT>")
        assert class_names(report) == NAMES[:1]
        report.get_by_role("button", name=NAMES[0]).click()
        assert report.locator("#class-key").text_content() == NAMES[0]

        slider = report.get_by_role("slider")
        for key in ("Home", "ArrowRight", "ArrowRight"):
            slider.press(key)
        point = dm.operating_point(result, score_threshold=0.02)
        rates = [f"{rate:.3f}" for rate in (point.precision, point.recall, point.f_score)]
        assert report.locator("output").all_text_contents() == ["0.02", *rates]


def test_markup_stays_text_and_no_request_leaves_the_page(result, tmp_path):
    address = dm.write_report(result, tmp_path / "report.html").as_uri()
    requests, complaints = [], []
    with chromium_page(width=360) as page:
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", complaints.append)
        page.on("pageerror", complaints.append)
        page.goto(address, wait_until="networkidle")
        assert sorted(class_names(page)) == sorted(NAMES)
        worst = dm.worst_images(result, dm.operating_point(result))[0]
        assert page.locator("figcaption strong").first.text_content() == worst.image.name
        assert page.get_by_role("cell", name="<u>1").count() == 1
        assert page.locator("img, u").count() == 0
        assert page.evaluate("window.ran") is None

        page.get_by_label("false alarm", exact=True).uncheck()
        assert page.locator(".mark.false-alarm:visible").count() == 0
        assert page.locator(".mark.missed:visible").count() > 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert (requests, complaints) == ([address], [])
