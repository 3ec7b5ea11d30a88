"""Weights that are registered with a function of the user's."""

import json
import subprocess
import sys
from pathlib import Path

import mlflow
import pytest
from PIL import Image

import mlflow_detmetrics as dm
from tests.serving.streets import CLASS_MAP, FLAVOR, weights_of
from tests.support.serving import requirements_of, scored_over_http
from tests.tracking.registry import a_run, holder, some_weights, versions
from tests.tracking.runs import a_result

GATE = dm.Gate("detector", alias="champion")
CHAMPION = "models:/detector@champion"
BLANK = {"image": [Image.new("RGB", (8, 8))]}
FROM_MODEL = """
def load(weights, **options):
    def detect(image):
        import model
        box = [0, 0, model.SIDE, options.get("height", 1)]
        return {"boxes": [box], "scores": [1], "labels": [1]}
    return detect
"""


def write(**modules):
    for name, text in modules.items():
        Path(f"{name}.py").write_text(text)


def register(store, flavor, gate=GATE, weights=None, **options):
    run_id = a_run(store, a_result())
    return dm.register(gate, run_id, weights or some_weights(), flavor=flavor, **options)


def test_the_champion_loads_serves_and_keeps_its_weights_at_the_root(store, streets):
    Path("uv.lock").write_text("private")
    Path("pyproject.toml").write_text("private")
    result = streets.evaluate(weights := weights_of())
    decision = dm.register(GATE, run_id := dm.log(result), weights, flavor=FLAVOR)
    assert (decision.alias_moved, decision.trial_passed) == (True, True)
    assert "It agrees with the evidence on 12 photos" in str(decision)

    folder = Path(mlflow.artifacts.download_artifacts(CHAMPION, dst_path="champion"))
    assert (folder / "weights.json").read_bytes() == weights.read_bytes()
    suffixes = {file.suffix for file in folder.rglob("*") if file.is_file()}
    assert suffixes == {"", ".json", ".npz", ".py", ".txt", ".yaml"}
    assert all("==" in line and "detmetrics" not in line for line in requirements_of(CHAMPION))

    model, threshold = (
        mlflow.pyfunc.load_model(CHAMPION),
        dm.operating_point(result).score_threshold,
    )
    assert model.metadata.get_output_schema().input_names() == [
        "boxes",
        "scores",
        "labels",
        "names",
    ]
    assert model.metadata.get_params_schema().params[0].default == threshold
    assert model.metadata.metadata["detmetrics"]["class_names"][1] == "car"
    assert store.get_logged_model(model.model_id).source_run_id == run_id
    frame = model.predict({"image": [streets.content(at) for at in range(12)]})
    assert sum(map(len, frame["scores"])) == (result.predictions.scores >= threshold).sum()
    assert scored_over_http(CHAMPION, streets.truth) == pytest.approx(result.summary)


def test_a_package_is_known_again_by_its_weights_and_settings(store):
    write(flavor=FROM_MODEL, model="SIDE = 1")
    run_id, weights = a_run(store, a_result()), some_weights()

    def version(gate=GATE, model=weights, **options):
        how = {"flavor": "flavor:load", "code_paths": ["model.py"]}
        return int(dm.register(gate, run_id, model, **how, **options).version)

    assert [version(), version(), version(model="models:/detector/1")] == [1, 1, 1]
    assert version(dm.Gate("detector", score_threshold=0.25)) == 2
    assert version(flavor_options={"height": 7}) == 3
    loaded = mlflow.pyfunc.load_model("models:/detector/2")
    assert loaded.metadata.get_params_schema().params[0].default == 0.25
    assert mlflow.pyfunc.load_model("models:/detector/3").predict(BLANK)["boxes"][0][0][3] == 7


def test_raw_weights_say_what_they_lack_and_a_package_of_them_takes_over(store):
    run_id, weights = a_run(store, a_result()), some_weights()
    raw = dm.register(GATE, run_id, weights)
    assert (raw.alias_moved, raw.trial_passed) == (True, None)
    assert "which MLflow cannot load or serve. Pass flavor (--flavor)" in str(raw)

    write(flavor=FROM_MODEL.replace("import model", "open(weights)").replace("model.SIDE", "2"))
    gate = dm.Gate("detector", alias="champion", tolerance=0)
    assert dm.register(gate, run_id, CHAMPION, flavor="flavor:load").alias_moved
    assert mlflow.pyfunc.load_model(CHAMPION).predict(BLANK)["names"][0] == ["cat"]

    copied = dm.register(dm.Gate("copy"), run_id, CHAMPION)
    assert (copied.passed, copied.trial_passed) == (True, True)
    ids = {mlflow.pyfunc.load_model(uri).model_id for uri in (CHAMPION, "models:/copy/1")}
    assert len(ids) == 2


def test_models_and_the_program_each_keep_their_own_module_of_one_name(store, monkeypatch):
    for side in (1, 2):
        write(flavor=FROM_MODEL, model=f"SIDE = {side}")
        register(store, "flavor:load", code_paths=["model.py"])
    monkeypatch.setitem(sys.modules, "model", json)
    first, second = (mlflow.pyfunc.load_model(f"models:/detector/{n}") for n in (1, 2))
    assert [each.predict(BLANK)["boxes"][0][0][2] for each in (first, second, first)] == [1, 2, 1]
    assert sys.modules["model"] is json
    assert "flavor" not in sys.modules


def test_a_package_of_code_is_copied_without_its_hidden_files(store):
    Path("project").mkdir()
    Path("project/.env").write_text("TOKEN=secret")
    write(**{"project/__init__": "", "project/model": "SIDE = 4"})
    write(**{"project/flavor": FROM_MODEL.replace("import model", "from . import model")})
    assert register(store, "project.flavor:load", code_paths=["project"]).passed
    assert mlflow.pyfunc.load_model(CHAMPION).predict(BLANK)["boxes"][0] == [[0, 0, 4, 1]]
    assert not list(Path(mlflow.artifacts.download_artifacts(CHAMPION)).rglob(".env"))


def test_code_that_only_this_machine_has_fails_the_gate(store, monkeypatch, tmp_path):
    write(flavor=FROM_MODEL, model="SIDE = 1")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    decision = register(store, "flavor:load")
    assert (decision.passed, decision.trial_passed, versions(store)) == (False, False, [])
    assert "No module named 'model'. Install it, or add it to code_paths" in decision.reasons[0]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (
            "raise OSError(f'[{weights}] /a secret/b https://me:secret@host/a?key=secret')",
            "does not load. OSError",
        ),
        ("import os; os._exit(7)", "Its process ended with status 7"),
        ("return 5", "load returns int. Return a function of one image"),
        ("return lambda image: [1]", "fails on an image. The detector returns list"),
    ],
)
def test_a_model_that_does_not_work_fails_the_gate(store, caplog, body, reason):
    write(flavor=f"def load(weights): {body}")
    decision = register(store, "flavor:load")
    assert (decision.passed, holder(store) if versions(store) else None) == (False, None)
    assert reason in decision.reasons[0]
    assert "/tmp" not in str(decision)
    assert "secret" not in str(decision)


def test_a_script_that_trains_can_hold_its_own_flavor(store, streets):
    source = Path(FLAVOR.removesuffix(":load")).read_text()
    ending = f"""
import mlflow_detmetrics as dm

dm.autolog()
if __name__ == "__main__":
    truth = dm.read_truth({str(streets.file)!r}, photos={str(streets.photos)!r})
    result = dm.evaluate_model("weights.json", truth, flavor=load, class_map={CLASS_MAP})
    assert dm.register(dm.Gate("detector"), dm.log(result), "weights.json", flavor=load).passed
"""
    write(train=source + ending)
    expected = streets.evaluate(weights_of()).summary
    subprocess.run([sys.executable, "train.py"], check=True)
    assert scored_over_http("models:/detector/1", streets.truth) == pytest.approx(expected)

    write(
        train=source
        + "import mlflow_detmetrics as dm\ndm.autolog(register=dm.Gate('a'), flavor=load)"
    )
    refused = subprocess.run([sys.executable, "train.py"], capture_output=True, text=True)
    assert "The model would import train.py for load, and so run all of that" in refused.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"flavor": "yolo"}, "Give 'ultralytics', 'transformers', or a function"),
        ({"flavor": 5}, "flavor is 5"),
        ({"flavor": lambda weights: None}, "cannot be imported"),
        ({"flavor": "absent:load"}, "is not found from this folder"),
        ({"flavor": "needy:load"}, "needy.py imports 'model.py' from its folder"),
        ({"flavor": "src.project.flavor:load"}, "flavor.py imports from its package"),
        ({"flavor": "needy:load", "code_paths": ["."]}, "Name 'needy' itself there"),
        ({"flavor": "broken.py:load"}, "cannot be imported: "),
        (
            {"flavor": "ultralytics", "code_paths": ["absent.py"]},
            "'absent.py', which does not exist",
        ),
        ({"flavor": "ultralytics", "code_paths": 5}, "code_paths is 5"),
    ],
)
def test_a_mistaken_flavor_is_refused_before_training(store, options, message):
    write(needy="import os, model", model="", broken="def load(")
    Path("src/project").mkdir(parents=True)
    write(**{"src/project/flavor": "from . import model"})
    with pytest.raises(dm.InputError, match=message):
        dm.autolog(register=GATE, **options)
    with pytest.raises(dm.InputError, match=message):
        dm.register(GATE, "run", "weights.pt", **options)


def test_weights_never_overwrite_the_models_own_files(store):
    Path("weights").mkdir()
    Path("weights/requirements.txt").write_text("torch")
    with pytest.raises(dm.InputError, match=r"has 'requirements\.txt'.*leave_out"):
        register(store, FLAVOR, weights="weights")
    Path("weights/MLmodel").write_text("flavors: {}")
    with pytest.raises(dm.InputError, match="an MLflow model already"):
        register(store, FLAVOR, weights="weights")


@pytest.mark.parametrize(
    "fixture",
    ["unity_catalog", "mlflow2_store", "write_once_store", "postgres_s3_store", "file_store"],
)
def test_other_back_ends_take_the_model_and_give_it_back(request, streets, caplog, fixture):
    request.getfixturevalue(fixture)
    gate = dm.Gate(f"main.vision.{fixture}", alias="champion", at_most={"latency_ms": 1e5})
    result = streets.evaluate(weights := weights_of())
    assert dm.register(gate, dm.log(result), weights, flavor=FLAVOR).alias_moved
    again = dm.evaluate_model(f"models:/{gate.name}@champion", streets.truth)
    assert again.summary == result.summary
    dm.finish()
    dm.log(again)
    dm.finish()
    assert [each for each in caplog.records if each.name.startswith("mlflow_detmetrics")] == []


def test_a_new_package_keeps_the_options_and_files_and_takes_the_gates_threshold(store):
    Path("weights/code").mkdir(parents=True)
    for name in ("weights/code/layers.txt", "weights/.token", "weights/big.bin"):
        Path(name).write_text(name)
    write(flavor=FROM_MODEL, model="SIDE = 1")
    how = {"code_paths": ["model.py"], "weights": "weights", "flavor_options": {"height": 7}}
    assert register(store, "flavor:load", **how).passed
    gate = dm.Gate("detector", score_threshold=0.8)
    assert register(store, None, gate, weights="models:/detector/1").version == 2
    model = mlflow.pyfunc.load_model("models:/detector/2")
    assert model.metadata.get_params_schema().params[0].default == 0.8
    assert model.predict(BLANK, {"score_threshold": None})["boxes"][0] == [[0, 0, 1, 7]]
    folder = Path(mlflow.artifacts.download_artifacts("models:/detector/2"))
    assert ((folder / "code/layers.txt").exists(), (folder / ".token").exists()) == (True, False)


def test_a_pickle_finds_the_classes_of_the_training_script(store):
    write(
        train="""
import pickle

class Net:
    def __call__(self, image):
        return {"boxes": [], "scores": [], "labels": []}

def load(weights):
    return pickle.load(open(weights, "rb"))

if __name__ == "__main__":
    pickle.dump(Net(), open("net.pickle", "wb"))
"""
    )
    subprocess.run([sys.executable, "train.py"], check=True)
    assert register(store, "train:load", weights="net.pickle").trial_passed
