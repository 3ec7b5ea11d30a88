"""Tells a person where to look in MLflow's UI."""

import os
import shlex

from .address import public_uri

_LOCAL_UI = "http://127.0.0.1:5000"
_TRAINING_VIEW = "workflowType=machine_learning"  # The default view is for language models.


def charts_page(experiment_id: str | None) -> str:
    return f"experiments/{experiment_id}/runs?{_TRAINING_VIEW}&compareRunsMode=CHART"


def run_page(experiment_id: str | None, run_id: str | None) -> str:
    return f"experiments/{experiment_id}/runs/{run_id}?{_TRAINING_VIEW}"


def how_to_open(tracking_uri: str, page: str) -> str:
    """Lines that tell a person how to reach `page` of the MLflow UI."""
    uri = public_uri(tracking_uri)
    if uri.startswith(("http://", "https://")):
        return f"Open {uri.rstrip('/')}/#/{page}"
    quoted = f'"{uri}"' if os.name == "nt" else shlex.quote(uri)
    return f"Run   mlflow ui --backend-store-uri {quoted}\nOpen  {_LOCAL_UI}/#/{page}"
