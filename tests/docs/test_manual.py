"""Runs the code blocks of the README and the manual, each page as one script."""

import json
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import mlflow_detmetrics as dm
from mlflow_detmetrics.cli import main

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    """Blocks that need a user's own model or runs are fenced as `python title="sketch"`."""
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    """Those that GitHub gives the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith("mlflow-det")]


@pytest.fixture
def example_files(store):
    truth, _ = dm.simulate()
    rows = zip(truth.image.tolist(), truth.label.tolist(), truth.boxes.T.tolist(), strict=True)
    data_set = {
        "images": [{"id": image.id, "file_name": image.name} for image in truth.images],
        "categories": [{"id": each.id, "name": each.name} for each in truth.classes],
        "annotations": [
            {"id": at, "image_id": i, "category_id": c, "bbox": box}
            for at, (i, c, box) in enumerate(rows, 1)
        ],
    }
    Path("truth.json").write_text(json.dumps(data_set))
    for name, skill in (("predictions", 0.85), ("baseline", 0.6)):
        results = [
            {"image_id": image, "bbox": box, "score": score, "category_id": label}
            for image, *box, score, label in dm.simulate(skill)[1].tolist()
        ]
        Path(f"{name}.json").write_text(json.dumps(results))
    Path("weights.pt").write_bytes(b"simulated weights")
    yield
    dm.autolog(disable=True)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") or commands(page)],
    ids=lambda p: p.name,
)
def test_examples_run(page, example_files):
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    for _, *arguments in commands(page):
        outcome = CliRunner().invoke(main, arguments)
        assert outcome.exit_code == 0, outcome.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    targets = [(page.parent / (file or page.name), anchor) for file, anchor in links]
    assert [target for target, _ in targets if not target.exists()] == []
    assert [(t.name, anchor) for t, anchor in targets if anchor and anchor not in anchors(t)] == []


def test_the_architecture_page_names_files_that_exist():
    package = ROOT / "mlflow_detmetrics"
    paths = re.findall(r"`([\w/]+(?:\.pyi?|/))`", prose(ROOT / "docs" / "architecture.md"))
    assert len(paths) > 30
    assert [path for path in paths if not any(package.rglob(path.rstrip("/")))] == []
