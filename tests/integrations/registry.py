"""What a training has left in the model registry."""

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
