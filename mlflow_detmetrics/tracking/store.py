"""Reading from MLflow, and registering in it: work that the caller waits for."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mlflow.artifacts
from mlflow import MlflowClient

from ..errors import InputError, TrackingError
from .address import public_uri
from .delivery import RunGoneError
from .failures import describe, is_outage, probe

_PROGRESS_BARS = "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR"


@contextmanager
def connected(tracking_uri: str) -> Iterator[MlflowClient]:
    """A client, with MLflow's many errors turned into ours, free of credentials."""
    try:
        probe(tracking_uri)
        yield MlflowClient(tracking_uri)
    except (InputError, TrackingError):
        raise
    except RunGoneError as error:
        raise InputError(f"In {public_uri(tracking_uri)}, {error}.") from None
    except Exception as error:
        trouble = "cannot be reached" if is_outage(error) else "refused"
        cause = describe(error, tracking_uri)
        raise TrackingError(f"MLflow at {public_uri(tracking_uri)} {trouble}: {cause}.") from None


@contextmanager
def downloaded(client: MlflowClient, uri: str) -> Iterator[Path]:
    """A temporary copy of the file or folder at an artifact URI."""
    with tempfile.TemporaryDirectory() as folder:
        options = {"dst_path": folder, "tracking_uri": client.tracking_uri}
        with _without_progress_bars():
            path = Path(mlflow.artifacts.download_artifacts(uri, **options))
        yield path


def read_artifact(client: MlflowClient, uri: str, missing: str) -> bytes:
    """The file at `uri`. If it is not there, the error begins with `missing`."""
    try:
        with downloaded(client, uri) as path:
            return path.read_bytes()
    except Exception as error:
        if is_outage(error):
            raise
        raise InputError(f"{missing} ({describe(error, client.tracking_uri)}).") from None


@contextmanager
def _without_progress_bars() -> Iterator[None]:
    """MLflow draws one for every file. A user who has asked for them keeps them."""
    is_chosen = _PROGRESS_BARS in os.environ
    os.environ.setdefault(_PROGRESS_BARS, "false")
    try:
        yield
    finally:
        if not is_chosen:
            os.environ.pop(_PROGRESS_BARS, None)
