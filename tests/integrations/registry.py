"""What a training has left in the model registry."""

import os
import subprocess
import sys
from pathlib import Path

import mlflow.artifacts


def versions(client, name=None):
    return [each for each in client.search_model_versions() if name in (None, each.name)]


def judged(client, name=None):
    """The step and the mAP of the only version."""
    (version,) = versions(client, name)
    return int(version.tags["detmetrics.step"]), float(version.tags["detmetrics.mAP"])


def download(client, name=None):
    (version,) = versions(client, name)
    location = client.get_logged_model(version.source.removeprefix("models:/")).artifact_location
    return Path(mlflow.artifacts.download_artifacts(location, dst_path="download"))


def run_as_printed(warning, **options):
    """The commands of a warning, in a shell that has nothing of the job's, in another folder."""
    environment = {name: value for name, value in os.environ.items() if "MLFLOW" not in name}
    environment["PATH"] += os.pathsep + str(Path(sys.executable).parent)
    environment["MLFLOW_DISABLE_TELEMETRY"] = "true"
    (folder := Path("elsewhere")).mkdir(exist_ok=True)
    script = " && ".join(warning.splitlines()[1:])
    options |= {"cwd": folder, "env": environment, "capture_output": True, "text": True}
    return subprocess.run(script, shell=True, **options)
