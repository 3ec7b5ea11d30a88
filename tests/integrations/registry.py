"""What a training has left in the model registry."""

from pathlib import Path

import mlflow.artifacts


def versions(client):
    return list(client.search_model_versions())


def judged(client):
    """The step and the mAP of the only version."""
    (version,) = versions(client)
    return int(version.tags["detmetrics.step"]), float(version.tags["detmetrics.mAP"])


def download(client):
    (version,) = versions(client)
    location = client.get_logged_model(version.source.removeprefix("models:/")).artifact_location
    return Path(mlflow.artifacts.download_artifacts(location, dst_path="download"))
