import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
RUN = str(Path(sys.executable).with_name("mlflow-detmetrics")), "run"
STATE = """
import hotcoco, sys
from mlflow_detmetrics import Attachment
print(Attachment.current and Attachment.current.options.log.prefix, "mlflow" in sys.modules)
"""


def launched(script, *options, python=(sys.executable,), **given):
    command = [*RUN, *options, "--", *python, "-c", script]
    return subprocess.run(command, capture_output=True, text=True, **given)


def test_the_exit_status_is_the_commands():
    assert launched("raise SystemExit(7)").returncode == 7
    assert launched("import os; os.kill(os.getpid(), 9)").returncode == 128 + 9


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_signals_are_passed_on(number):
    script = f"""
import signal, sys, time
signal.signal({number.value}, lambda *_: sys.exit(5))
print(flush=True)
for _ in range(600):
    time.sleep(0.1)
"""
    command = [*RUN, "--", sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as launcher:
        launcher.stdout.readline()
        launcher.send_signal(number)
        assert launcher.wait(30) == 5


def test_a_frameworks_import_turns_autolog_on_without_mlflow_and_the_scripts_own_wins():
    pytest.importorskip("hotcoco")
    assert launched(STATE, "--prefix", "dev").stdout.split() == ["dev", "False"]
    for own, expected in (("prefix='own'", "own"), ("disable=True", "None")):
        script = f"import mlflow_detmetrics as dm; dm.autolog({own})\n{STATE}"
        assert launched(script, "--prefix", "dev").stdout.split()[0] == expected
    assert launched("import sys; print('numpy' in sys.modules)").stdout.split() == ["False"]


def test_a_python_without_us_runs_unharmed_with_its_own_sitecustomize(tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    (tmp_path / "sitecustomize.py").write_text("print('theirs')")
    (tmp_path / "torch.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = launched(
        "import torch; print('ran')", python=[tmp_path / "bare/bin/python"], cwd=tmp_path
    )
    assert (done.returncode, done.stdout.split()[-2:]) == (0, ["theirs", "ran"])
    assert "is not installed for" in done.stderr


def test_a_job_without_an_evaluation_is_told_so_once():
    script = "import mlflow_detmetrics as dm; dm.autolog()"
    alone = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    for done in (alone, launched(script), launched("pass")):
        assert done.stderr.count("saw no evaluation") == 1
    assert "saw no evaluation" not in launched(f"{script}; 1 / 0").stderr


@pytest.mark.parametrize(
    ("variables", "times"),
    [
        ({"RANK": "1"}, 0),
        ({"SLURM_PROCID": "1"}, 0),
        ({"NODE_RANK": "1"}, 0),
        ({"SLURM_PROCID": "0", "RANK": "1"}, 0),
        ({"SLURM_PROCID": "1", "RANK": "0"}, 1),
        ({"SLURM_PROCID": "0", "NODE_RANK": "0"}, 1),
    ],
)
def test_only_the_first_rank_is_told_of_no_evaluation(variables, times):
    script, environment = "import mlflow_detmetrics as dm; dm.autolog()", os.environ | variables
    command = [sys.executable, "-c", script]
    alone = subprocess.run(command, capture_output=True, text=True, env=environment)
    for done in (alone, launched("pass", env=environment)):
        assert (done.returncode, done.stderr.count("saw no evaluation")) == (0, times)


def test_only_the_first_of_torchruns_nodes_is_told_of_no_evaluation(current):
    (current.folder / "idle.py").write_text("import torch")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    line = f"-- torchrun --nnodes 2 --master-addr 127.0.0.1 --master-port {port} --node-rank"
    with ThreadPoolExecutor() as pool:
        (warning,), second = pool.map(current.launch, [f"{line} {at} idle.py" for at in (0, 1)])
    assert "saw no evaluation" in warning
    assert second == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--at-least", "mAP=0.4"], "needs --name"),
        (["--name", "pets", "--at-least", "mAPP=0.4"], "mAPP"),
        (["--truth", "absent.json"], "does not exist"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(options, cause):
    done = launched("print('ran')", *options)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def unedited(workshop, example, **changes):
    """An example of the manual, without its line of ours."""
    lines = (EXAMPLES / example).read_text().splitlines()
    text = "\n".join(
        each for each in lines if "detmetrics" not in each and "dm.autolog" not in each
    )
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    (workshop.folder / example).write_text(text)


@pytest.mark.parametrize("environment", ["current", "oldest"])
def test_the_yolo_command(request, environment):
    workshop = request.getfixturevalue(environment)
    unedited(workshop, "train_ultralytics.py", **{"model.train(": "dict("})
    workshop.run("python", "train_ultralytics.py")
    line = "yolo detect train model=small.yaml data=shapes/data.yaml epochs=2 imgsz=64 plots=False"
    (decision,) = workshop.launch(f"--name shapes -- {line} workers=0")
    assert [step for step, _ in workshop.curve("val/mAP")] == [0, 1]
    assert "passed" in decision
    assert "The model loads as ultralytics" in (workshop.folder / "printed.txt").read_text()


def test_the_children_of_tune_are_reached(current):
    unedited(
        current,
        "train_ultralytics.py",
        **{
            "model.train(": "model.tune(iterations=2, ",
            "epochs=16": "epochs=1",
            'save_dir="training", ': "",
        },
    )
    assert current.launch("-- python train_ultralytics.py") == []
    assert ["val/mAP" in run.data.metrics for run in current.runs()] == [True, True]


@pytest.mark.parametrize("example", ["train_lightning.py", "train_transformers.py"])
def test_the_examples_run_on_the_oldest_versions(oldest, example):
    without_timm = "backbone=None, use_timm_backbone=False, use_pretrained_backbone=False,"
    changes = {"DetrConfig(": f"DetrConfig({without_timm}"} if "transformers" in example else {}
    unedited(oldest, example, **changes)
    (decision,) = oldest.launch(f"--name shapes --flavor raw -- python {example}")
    assert oldest.registered_step() in dict(oldest.curve("val/mAP"))
    assert "passed" in decision


def test_the_engine_equals_pycocotools_on_numpy_1(oldest):
    root = Path(__file__).parents[2]
    tests = [
        root / "tests" / each
        for each in ("arrays", "engine/test_against_pycocotools.py", "engine/test_masks.py")
    ]
    oldest.run("python", "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests)
    assert oldest.run("python", "-c", "import numpy; print(numpy.__version__)").startswith("1.26")
