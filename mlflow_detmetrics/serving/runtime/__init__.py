"""Serves a detector through MLflow: encoded images in, detections out.

This package is copied into every model, so it imports nothing else of mlflow-detmetrics. It imports
all its modules at once, because a model's folder can be deleted while the process goes on.
"""

from pathlib import Path

from .detector import Detector


def _load_pyfunc(path: str) -> Detector:
    """What `mlflow.pyfunc.load_model` calls."""
    return Detector(Path(path))
