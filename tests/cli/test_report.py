from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

import mlflow_detmetrics as dm
from mlflow_detmetrics.cli import main
from tests.support.report import data_of


@pytest.fixture
def runs(store):
    ids = []
    for skills in ((0.7, 0.5), (0.9, 0.6)):
        for skill in skills:
            dm.log(dm.evaluate(*dm.simulate(skill)), synchronous=False)
        dm.finish()
        experiments = [each.experiment_id for each in store.search_experiments()]
        (new,) = {each.info.run_id for each in store.search_runs(experiments)} - set(ids)
        ids.append(new)
    return ids


def report(*words):
    return CliRunner().invoke(main, ["report", *words, "--out", "page.html"])


def test_either_page_is_built_from_logged_runs(runs):
    assert report(runs[1]).exit_code == 0
    page = Path("page.html").read_text("utf-8")
    assert f"({runs[1][:8]}), val, step 1" in page
    assert len(data_of(page)["runs"]) == 1

    Path("photos").mkdir()
    Image.new("RGB", (64, 48)).save("photos/simulated-007.jpg")
    assert (
        report(runs[1], "--baseline", runs[0], "--step", "best", "--photos", "photos").exit_code
        == 0
    )
    page = Path("page.html").read_text("utf-8")
    assert "at step 0 is significantly better" in page
    assert (len(data_of(page)["runs"]), list(data_of(page)["photos"])) == (2, ["7"])

    for words in (["0" * 32], [runs[0], "--photos", "absent"], [runs[0], "--prefix", "test"]):
        assert report(*words).exit_code == 2
        assert Path("page.html").read_text("utf-8") == page
