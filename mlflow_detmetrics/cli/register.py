"""`mlflow-detmetrics register`."""

import os
from dataclasses import asdict
from typing import Any

import click

import mlflow_detmetrics as dm

from . import options
from .output import show, show_json


@click.command()
@click.argument("run_id", metavar="RUN")
@click.option("--model", required=True, help="A file or folder of weights, or an MLflow URI.")
@click.option("--name", required=True, help="The registered model's name.")
@click.option(
    "--at-least",
    multiple=True,
    callback=options.limits,
    metavar="KEY=VALUE",
    help="Such as mAP=0.4 or AP/person=0.55. May be repeated.",
)
@click.option("--alias", help="Move this alias to the model, if it beats the current one.")
@click.option("--prefix", default="val", show_default=True, help="The evaluation's whole prefix.")
@click.option(
    "--step", callback=options.step, help="Of the weights: a number, best, last or checkpoint."
)
@click.option("--rank-by", default="mAP", show_default=True, help="What ranks the versions.")
@click.option("--score-threshold", type=float, help="At which precision, recall and f1 are read.")
@click.option("--fingerprint", help="The truth must have this fingerprint.")
@click.option("--max-class-drop", type=float, help="The most that a class's AP may fall.")
@click.option("--significant", is_flag=True, help="Move the alias only for a significant gain.")
@click.option("--replace-incomparable", is_flag=True, help="Replace a version on other truth.")
@click.option(
    "--option",
    "options",
    multiple=True,
    callback=options.settings,
    metavar="NAME[=JSON]",
    help="For a plugin's rule. Without a value, you are asked for it. May be repeated.",
)
@click.option("--leave-out", multiple=True, metavar="PATTERN", help="Files not to upload.")
@click.option("--tracking-uri", help="In place of MLFLOW_TRACKING_URI.")
@click.option("--registry-uri", help="In place of MLFLOW_REGISTRY_URI.")
@click.option("--workspace", help="In place of MLFLOW_WORKSPACE.")
@click.option("--dry-run", is_flag=True, help="Decide, and write nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print the decision as one JSON object.")
def register(run_id: str, *, model: str, as_json: bool, **given: Any) -> None:
    """Register a model if its evaluation in RUN passes the gate. Exit status 1 if it does not."""
    from ..tracking.client.address import choose_store

    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    choose_store(*(given.pop(name) for name in ("tracking_uri", "registry_uri", "workspace")))
    chosen = {name: given.pop(name) for name in ("step", "dry_run", "leave_out")}
    decision = dm.register(dm.Gate(**given), run_id, model, **chosen)
    if as_json:
        show_json(asdict(decision))
    else:
        show(str(decision))
    click.get_current_context().exit(0 if decision.passed else 1)
