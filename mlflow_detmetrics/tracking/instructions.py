"""Tells a person where to look in MLflow's UI, and what to type."""

import os
import shlex
import subprocess
from pathlib import Path
from urllib.parse import quote

from .client.address import Address, is_server, public_uri
from .delivery.spool import default_spool

_LOCAL_UI = "http://127.0.0.1:5000"
_TRAINING_VIEW = "workflowType=machine_learning"  # The default view is for language models.


def how_to_open_run(address: Address) -> str:
    """Lines that tell a person how to reach the run's page."""
    page = f"experiments/{address.experiment_id}/runs/{address.run_id}?{_TRAINING_VIEW}"
    return _how_to_open(address, page)


def how_to_open_charts(address: Address) -> str:
    """Likewise for the charts of the run's experiment."""
    page = f"experiments/{address.experiment_id}/runs?{_TRAINING_VIEW}&compareRunsMode=CHART"
    return _how_to_open(address, page)


def command_line(*words: str) -> str:
    """The words as this system's shell takes them."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def sync_command(spool: Path) -> str:
    """It works in a shell that lacks the job's environment."""
    option = [] if spool == default_spool() else ["--spool", str(spool)]
    return command_line("mlflow-detmetrics", "sync", *option)


def _how_to_open(address: Address, page: str) -> str:
    uri = public_uri(address.tracking_uri)
    page += f"&workspace={quote(address.workspace)}" if address.workspace else ""
    if is_server(uri):
        return f"Open {uri.rstrip('/')}/#/{page}"
    if uri.startswith(("databricks", "azureml")):
        return f"Open the experiment {address.experiment_id} in your workspace."
    server = command_line("mlflow", "ui", "--backend-store-uri", uri)
    return f"Run   {server}\nOpen  {_LOCAL_UI}/#/{page}"
