"""The report without photos: its size, and how soon it opens and answers in Chromium."""

import shutil
import statistics
import tempfile
from functools import partial
from pathlib import Path

from timing import Row, versus
from workloads import SHAPES, make

import mlflow_detmetrics as dm

# From the event until the browser has drawn what follows from it.
ANSWER = """async ([selector, value]) => {
  const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  await drawn();
  const field = document.querySelector(selector);
  const start = performance.now();
  field.value = field.type === "range" ? field.max * value : field.options[value].value;
  field.dispatchEvent(new Event("input", { bubbles: true }));
  await drawn();
  return (performance.now() - start) / 1000;
}"""
FILTERS = {
    "outcome": (1, 3, 5, 0),
    "label": (1, 0),
    "view": (1, 0),
    "sort": (3, 5, 0),
    "size": (1, 0),
}


def explorer(seed):
    for name in ("coco", "many-classes", "masks", "keypoints", "coco-x10"):
        yield from _timed(f"`{name}`", _result(name, seed))
    yield from _timed("two of `coco`", _result("coco", seed, 1), _result("coco", seed))


def _result(name, seed, detector_seed=0):
    workload = make(shape := SHAPES[name], seed, detector_seed)
    found = workload.rows if shape.iou_type == "bbox" else workload.results()
    return dm.evaluate(workload.truth, found, iou_type=shape.iou_type)


def _timed(name, result, baseline=None):
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        file = Path(folder, "report.html")
        write = partial(dm.write_report, result, file, baseline=baseline)
        seconds = versus("", write, {}, rounds=1, warm_up=False).seconds
        yield Row(f"`write_report`, {name}: {file.stat().st_size / 1e6:.1f} MB", seconds, {})

        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(file.as_uri())
        page.wait_for_selector("body[aria-busy=false]")
        yield Row("It opens", page.evaluate("performance.now()") / 1000, {})
        filters = [(f"[name={key}]", at) for key, options in FILTERS.items() for at in options]
        moves = [("#slider", share) for share in (0.9, 0.7, 0.5, 0.3, 0.1)]
        for work, section, events in (
            ("A filter answers", "explorer", filters),
            ("The slider moves the images", "explorer", moves),
            ("The slider moves the classes and the matrix", "classes", moves),
        ):
            page.locator(f"nav [data-show={section}]").click()
            seconds = [page.evaluate(ANSWER, event) for event in events]
            slowest = f"at worst {1000 * max(seconds):.0f} ms"
            yield Row(f"{work}, {slowest}", statistics.median(seconds), {})
