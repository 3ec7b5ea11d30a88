"""A real `mlflow models serve` on loopback, where only a model's requirements are installed."""

import base64
import os
import subprocess
import sysconfig
import tempfile
import time
import venv
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path

import mlflow
import psutil
import requests
from packaging.requirements import Requirement

import mlflow_detmetrics as dm
from tests.support.server import free_port

LAUNCHERS = {"mlflow": "mlflow.cli import cli", "uvicorn": "uvicorn.main import main as cli"}


def bare_environment(folder, requirements):
    """Links to what pip would install for them, which spares downloading torch for each test."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    waiting, seen = list(map(Requirement, requirements)), set()
    while waiting:
        wanted = waiting.pop()
        if (key := (wanted.name, *wanted.extras)) in seen:
            continue
        seen.add(key)
        distribution = metadata.distribution(wanted.name)
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            with suppress(FileExistsError):
                (packages / top).symlink_to(distribution.locate_file(top))
        extras = [{"extra": extra} for extra in ("", *wanted.extras)]
        needs = map(Requirement, distribution.requires or ())
        waiting += [
            each for each in needs if not each.marker or any(map(each.marker.evaluate, extras))
        ]
    for name, entry in LAUNCHERS.items():
        (script := folder / "bin" / name).write_text(
            f"#!{folder}/bin/python\nfrom {entry}\ncli()\n"
        )
        script.chmod(0o755)
    check = subprocess.run(
        [folder / "bin" / "python", "-I", "-c", "import mlflow_detmetrics"], capture_output=True
    )
    assert b"No module named 'mlflow_detmetrics'" in check.stderr
    return folder


def requirements_of(uri):
    return Path(mlflow.pyfunc.get_model_dependencies(uri)).read_text().splitlines()


@contextmanager
def served(uri):
    """Yields the address of `/invocations`."""
    with tempfile.TemporaryDirectory() as scratch:
        programs = bare_environment(Path(scratch, "environment"), requirements_of(uri)) / "bin"
        port, log = free_port(), Path(scratch, "log.txt")
        command = [programs / "mlflow", "models", "serve", "-m", uri, "--env-manager", "local"]
        command += ["--host", "127.0.0.1", "--port", str(port)]
        environment = os.environ | {"PATH": f"{programs}:/usr/bin:/bin", "PYTHONPATH": ""}
        environment |= {"YOLO_AUTOINSTALL": "false", "YOLO_OFFLINE": "true", "HF_HUB_OFFLINE": "1"}
        with log.open("w") as output:
            server = psutil.Popen(
                command, cwd=scratch, env=environment, stdout=output, stderr=output
            )
        try:
            deadline = time.monotonic() + 180
            while not _answers(port):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/invocations"
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in (processes := [*server.children(recursive=True), server]):
                    process.kill()
                psutil.wait_procs(processes, timeout=3)


def encoded(content):
    return base64.b64encode(content).decode()


def ask(url, *contents, **params):
    answer = requests.post(url, json={"inputs": list(map(encoded, contents)), "params": params})
    assert answer.status_code == 200, answer.text
    return answer.json()["predictions"]


def scored_over_http(uri, truth, **options):
    """The summary of a served model on the photos of `truth`, joined by its names."""
    evaluator = dm.Evaluator(truth, **options)
    with served(uri) as url:
        for image in truth.images:
            (row,) = ask(url, (truth.photos / image.name).read_bytes(), score_threshold=0)
            evaluator.update([row | {"category_name": row["names"], "image_id": image.id}])
    return evaluator.compute().summary


def _answers(port):
    with suppress(requests.ConnectionError):
        return requests.get(f"http://127.0.0.1:{port}/ping", timeout=30).ok
    return False
