import json
import os
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from mlflow_detmetrics.cli import main
from tests.support.scenes import a_detection, a_truth, an_object
from tests.support.server import free_port
from tests.tracking.runs import history, new_run, only_run

FILES = ["truth.json", "predictions.json"]


@pytest.fixture(autouse=True)
def folder(tmp_path, use_store):
    """The working directory, with a truth and predictions in it, and no store chosen."""
    for name, content in {
        "truth.json": a_truth([an_object()], classes={1: "cat"}),
        "predictions.json": [a_detection()],
        "strangers.json": [a_detection(image=2)],
    }.items():
        (tmp_path / name).write_text(json.dumps(content))
    (tmp_path / "cut.json").write_text('[{"image_id": 1')
    return tmp_path


def evaluate(*arguments):
    return CliRunner().invoke(main, ["eval", *map(str, arguments)], catch_exceptions=False)


def test_real_detections_are_scored_confirmed_and_logged_to_the_default_store(shared_data, folder):
    data = shared_data / "coco-val2017-50-detr"
    command = [Path(sys.executable).with_name("mlflow-detmetrics"), "eval", "--crosscheck"]
    command += [data / "truth.json", data / "predictions-800.json"]
    unset = "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_ID"
    environment = {key: value for key, value in os.environ.items() if key not in unset}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)

    uri = f"sqlite:///{folder / 'mlflow.db'}"
    (run,) = mlflow.MlflowClient(uri).search_runs(["0"])
    assert "0.466" in done.stdout
    assert "pycocotools agrees" in done.stderr
    assert f"mlflow ui --backend-store-uri {uri}" in done.stderr
    assert f"#/experiments/0/runs/{run.info.run_id}" in done.stderr
    assert run.data.metrics["val/mAP"] == pytest.approx(0.466, abs=5e-4)
    assert run.info.status == "FINISHED"


COUNT_DRAWINGS = """
import os, sys
from mlflow_detmetrics.cli import main
from mlflow_detmetrics.report.plots import canvas
first, new_axes, fault = os.getpid(), canvas.new_axes, sys.argv.pop()
def counted(*arguments):
    if os.getpid() == first:
        print("drawn by the first process", file=sys.stderr)
    elif fault == "killed":
        os._exit(9)
    return new_axes(*arguments)
canvas.new_axes = counted
main()
"""


def below_caption(path):
    with Image.open(path) as picture:
        return np.array(picture.convert("RGB"), int)[40:, :600]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux draws in a second process")
def test_a_second_process_draws_the_same_pictures_and_is_not_needed(store):
    pictures = []
    for fault in ("none", "killed"):
        command = [sys.executable, "-c", COUNT_DRAWINGS, "eval", *FILES, "--json", fault]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert ("drawn by the first process" in done.stderr) == (fault == "killed")
        root = Path(store.download_artifacts(json.loads(done.stdout)["run_id"], ""))
        assert "<html" in (root / "val_report.html").read_text()
        pictures.append({each.name: below_caption(each) for each in root.glob("*.png")})
    assert len(pictures[0]) == len(pictures[1]) == 8
    for name, pixels in pictures[0].items():  # Each has a palette of its own.
        assert np.abs(pixels - pictures[1][name]).mean() < 1


def test_json_is_one_object_and_nothing_else(remote_store):
    done = evaluate(*FILES, "--json", "--crosscheck", "--run-name", "night")
    printed, run = json.loads(done.stdout), only_run(remote_store).info
    assert done.exit_code == 0
    assert list(printed) == ["summary", "per_class", "notes", "run_id"]
    assert printed["summary"]["mAP"] == printed["per_class"]["cat"]["AP"] == pytest.approx(1)
    assert (printed["run_id"], "night") == (run.run_id, run.run_name)


def test_an_existing_run_is_added_to_and_left_open(store):
    run_id = new_run(store)
    assert evaluate(*FILES, "--run-id", run_id, "--prefix", "test", "--step", 9).exit_code == 0
    assert history(store, run_id, "test/mAP") == [(9, pytest.approx(1))]
    assert store.get_run(run_id).info.status == "RUNNING"


def test_an_experiment_is_created_once(store):
    for _ in range(2):
        assert evaluate(*FILES, "--experiment", "it's new").exit_code == 0
    assert len(store.search_runs([store.get_experiment_by_name("it's new").experiment_id])) == 2


def test_a_name_that_the_console_cannot_encode_is_escaped(folder):
    (folder / "truth.json").write_text(json.dumps(a_truth([an_object()], classes={1: "猫"})))
    done = CliRunner(charset="cp1252").invoke(main, ["eval", *FILES, "--no-log"])
    assert done.exit_code == 0
    assert "\\u732b" in done.stdout


def test_no_log_writes_nothing(folder):
    before = set(folder.iterdir())
    assert json.loads(evaluate(*FILES, "--json", "--no-log").stdout)["run_id"] is None
    assert set(folder.iterdir()) == before


@pytest.mark.parametrize(("output", "unused"), [([], set()), (["--json"], {"rich"})])
def test_no_log_imports_only_what_it_uses(output, unused):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        f"from {main.__module__} import main; main()",
    ]
    command += ["eval", *FILES, "--no-log", "--max-detections", "1", *output]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"mlflow", "matplotlib", "PIL", "jinja2", "requests", *unused}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["absent.json", "predictions.json"], "absent.json"),
        (["truth.json", "cut.json"], "cut.json"),
        (["truth.json", "strangers.json"], "strangers.json"),
        (FILES[::-1], "predictions.json"),
        ([*FILES, "--prefix", "val@1"], "prefix"),
        ([*FILES, "--prefix", "", "--no-log"], "prefix"),
        ([*FILES, "--score-threshold", "nan"], "score_threshold"),
        ([*FILES, "--score-threshold", "high"], "--score-threshold"),
        ([*FILES, "--iou-thresholds", "50"], "iou_thresholds"),
        ([*FILES, "--max-detections", "1.5"], "max_detections"),
        ([*FILES, "--area-ranges", "tiny=a:b"], "area_ranges"),
        ([*FILES, "--class-map", "0"], "--class-map"),
        ([*FILES, "--protocol", "cocoa"], "protocol"),
        ([*FILES, "--run-id", "a", "--experiment", "b"], "--run-id"),
    ],
)
def test_bad_input_is_one_message_and_leaves_nothing(folder, arguments, named):
    before = set(folder.iterdir())
    done = evaluate(*arguments, "--json")
    assert (done.exit_code, done.stdout, done.stderr.count("Error: ")) == (2, "", 1)
    assert named in done.stderr
    assert set(folder.iterdir()) == before


def test_a_crosscheck_that_cannot_be_made_is_refused_before_the_table():
    done = evaluate(*FILES, "--crosscheck", "--protocol", "voc")
    assert (done.exit_code, done.stdout) == (2, "")
    assert "--protocol coco" in done.stderr


@pytest.mark.parametrize(
    "command",
    [
        "eval truth.json predictions.json --run-id RUN",
        "compare RUN RUN",
        "register RUN --model truth.json --name detector",
    ],
)
def test_an_unknown_run_is_bad_input_to_every_command(store, folder, command):
    done = CliRunner().invoke(main, command.replace("RUN", "f" * 32))
    assert (done.exit_code, len(done.stderr.splitlines())) == (2, 1)
    assert "there is no run" in done.stderr
    assert not list(folder.glob("spool/*"))


def test_naming_a_new_run_leaves_the_environments_run_alone(store, monkeypatch):
    monkeypatch.setenv("MLFLOW_RUN_ID", ambient := new_run(store))
    logged = json.loads(evaluate(*FILES, "--json", "--run-name", "night").stdout)["run_id"]
    assert store.get_run(logged).info.run_name == "night"
    assert history(store, ambient) == []


def test_a_store_that_mlflow_will_not_open_is_a_refusal():
    mlflow.set_tracking_uri("nonsense://store")
    done = evaluate(*FILES)
    assert (done.exit_code, len(done.stderr.splitlines())) == (3, 1)


def test_a_file_store_is_logged_to_if_this_mlflow_opens_one(folder):
    mlflow.set_tracking_uri("file:./mlruns")
    done = evaluate(*FILES)
    try:
        client = mlflow.MlflowClient((folder / "mlruns").as_uri())
    except mlflow.MlflowException:
        assert (done.exit_code, len(done.stderr.splitlines())) == (3, 1)
    else:
        (run,) = client.search_runs(["0"])
        assert (done.exit_code, run.data.metrics["val/mAP"]) == (0, pytest.approx(1))


def test_the_numbers_are_printed_even_when_the_server_is_down():
    mlflow.set_tracking_uri(f"http://127.0.0.1:{free_port()}")
    done = evaluate(*FILES, "--json")
    (message,) = done.stderr.splitlines()
    assert done.exit_code == 3
    assert "cannot be reached" in message
    assert json.loads(done.stdout)["summary"]["mAP"] == pytest.approx(1)
