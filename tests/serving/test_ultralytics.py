"""Real YOLO models, from `autolog` to a server. They are trained once, in `ultralytics_jobs.py`."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import mlflow
import pytest
import requests
from PIL import Image

import mlflow_detmetrics as dm
from tests.support.serving import ask, encoded, requirements_of, scored_over_http, served
from tests.support.ultralytics_project import SIGMAS, Project

OPTIONS = {
    "detect": {},
    "segment": {"iou_type": "segm"},
    "pose": {"iou_type": "keypoints", "keypoint_sigmas": SIGMAS},
}
pytestmark = pytest.mark.skipif(not find_spec("ultralytics"), reason="needs ultralytics")


@pytest.fixture(scope="module")
def trained(tmp_path_factory, empty_database):
    project = Project(tmp_path_factory.mktemp("yolo"), empty_database)
    project.run(Path(__file__).with_name("ultralytics_jobs.py"), experiment="serving")
    return project


@pytest.fixture
def project(trained, use_store):
    use_store(trained.uri)
    os.environ.update(YOLO_CONFIG_DIR=str(trained.folder), YOLO_OFFLINE="true")
    return trained


def truth_of(project, task):
    return dm.read_truth(project.folder / task / "data.yaml")


def first_version(project, task):
    return project.client.get_model_version(task, 1)


@pytest.mark.parametrize("task", OPTIONS)
def test_the_champion_serves_the_map_that_it_was_judged_by(project, task):
    version, uri = first_version(project, task), f"models:/{task}/1"
    assert "It agrees with the evidence on 1" in version.description
    assert (judged := float(version.tags["detmetrics.mAP"])) > 0.1
    summary = scored_over_http(uri, truth_of(project, task), **OPTIONS[task])
    assert summary["mAP"] == pytest.approx(judged, abs=0.01)

    folder = Path(mlflow.artifacts.download_artifacts(uri))
    best = project.folder / f"{task}-run" / "weights" / "best.pt"
    assert (folder / "best.pt").read_bytes() == best.read_bytes()
    described = mlflow.models.Model.load(folder)
    assert described.metadata["detmetrics"]["input_size"] == [128, 128]
    assert described.metadata["detmetrics"]["class_names"] == {0: "red", 1: "blue"}
    more = {"detect": [], "segment": ["masks"], "pose": ["keypoints"]}[task]
    assert described.get_output_schema().input_names()[4:] == more
    assert {"torch", "ultralytics"} <= {line.split("==")[0] for line in requirements_of(uri)}


@pytest.mark.parametrize("task", OPTIONS)
def test_an_onnx_export_takes_over_within_a_tolerance(project, task):
    export, truth = project.folder / f"{task}.onnx", truth_of(project, task)
    result = dm.evaluate_model(export, truth, flavor="ultralytics", **OPTIONS[task])
    run_id = dm.log(result)
    prefix = first_version(project, task).tags["detmetrics.prefix"]
    gate = dm.Gate(
        task, prefix=prefix, alias="champion", tolerance=0.1, at_most={"latency_ms": 1e4}
    )
    assert (decision := dm.register(gate, run_id, export, flavor="ultralytics")).alias_moved, (
        decision
    )
    summary = scored_over_http(f"models:/{task}@champion", truth, **OPTIONS[task])
    assert summary["mAP"] == pytest.approx(result.summary["mAP"], abs=1e-6)


@pytest.mark.parametrize(
    ("weights", "options", "agrees"),
    [
        ("detect.onnx", {}, True),
        ("detect-run/weights/best.pt", {"like_validation": False}, True),
        ("detect-run/weights/best.pt", {"imgsz": 640}, False),
        ("detect-run/weights/epoch0.pt", {}, False),
    ],
)
def test_only_the_right_weights_at_the_right_size_pass(project, weights, options, agrees):
    run_id = first_version(project, "detect").tags["detmetrics.run_id"]
    how = {
        "flavor": "ultralytics",
        "flavor_options": options,
        "step": "checkpoint",
        "dry_run": True,
    }
    decision = dm.register(dm.Gate("trial"), run_id, project.folder / weights, **how)
    assert decision.passed == agrees, decision
    assert ("It does not agree" in str(decision)) != agrees


def test_concurrent_requests_keep_their_thresholds_and_a_bad_file_gets_a_400(project):
    photos = sorted((project.folder / "detect" / "images" / "val").iterdir())
    jobs = [(photos[n % 7].read_bytes(), [0.01, 0.3, 0.9][n % 3]) for n in range(42)]
    with served("models:/detect/1") as url, ThreadPoolExecutor(8) as pool:

        def request(job):
            return ask(url, job[0], score_threshold=job[1])

        alone = list(map(request, jobs))
        assert list(pool.map(request, jobs)) == alone
        assert len({len(row["scores"]) for (row,) in alone}) > 2
        refusal = requests.post(url, json={"inputs": [encoded(b"no image")]})
        assert (refusal.status_code, "is not a JPEG" in refusal.text) == (400, True)


def test_the_manuals_page_from_loading_to_promoting(project):
    page = (Path(__file__).resolve().parents[2] / "docs" / "serving.md").read_text()
    blocks = re.findall(r'^```(\w+) title="with a (\w+)"\n(.*?)^```', page, re.M | re.S)
    assert [needs for _, needs, _ in blocks] == ["champion", "server", "champion", "champion"]
    data = project.folder / "detect"
    Path("data.yaml").write_text(f"path: {data}\n{(data / 'data.yaml').read_text()}")
    Image.open(data / "images" / "val" / "01.png").save("photo.jpg")
    shutil.copy(project.folder / "detect.onnx", "best.onnx")
    run_id = first_version(project, "detect").tags["detmetrics.run_id"]
    dm.register(
        dm.Gate("detector", alias="champion"), run_id, "models:/detect/1", step="checkpoint"
    )
    os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)

    printed = ""
    with served("models:/detector@champion") as url:
        for language, _, code in blocks:
            if language == "python":
                exec(code, {})
                continue
            # How fast this machine is must not decide the test.
            code = code.replace("http://127.0.0.1:5001/invocations", url).replace("=30", "=1e6")
            printed += subprocess.check_output(code, shell=True, text=True)
    assert '{"predictions": [{"boxes": [' in printed
    assert "Registered as version 2" in printed


def test_names_are_not_given_by_ids_that_are_not_the_models(project):
    box = {"image_id": 1, "category_id": 2, "bbox": [0, 0, 9, 9]}
    classes = [{"id": 1, "name": "rouge"}, {"id": 2, "name": "bleu"}]
    truth = {"images": [{"id": 1}], "categories": classes, "annotations": [box]}
    run_id = dm.log(dm.evaluate(truth, [box | {"score": 1}]))
    arguments = dm.Gate("french"), run_id, project.folder / "detect.onnx"
    assert "pass class_map" in dm.register(*arguments, flavor="ultralytics").reasons[0]
    assert dm.register(*arguments, flavor="ultralytics", class_map=["rouge", "bleu"]).passed
    settings = mlflow.models.get_model_info("models:/french/1").metadata["detmetrics"]
    assert settings["class_names"] == {0: "rouge", 1: "bleu"}
