"""`mlflow-detmetrics register`."""

from dataclasses import asdict
from typing import Any

import click

import mlflow_detmetrics as dm

from ..arguments import arguments_for
from ..shapes import BOXES, SHAPE_KINDS
from ..tracking.options import LogOptions
from . import options
from .eval import run_model
from .output import say, show, show_json


@click.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--model", required=True, help="A file or folder of weights, or an MLflow URI.")
@options.flavor_options
@click.option("--photos", metavar="FOLDER", help="The evaluation's images, to try the model on.")
@click.option("--truth", metavar="PATH", help="In place of RUN: evaluate the model on this first.")
@click.option("--split", help="Of that truth, such as test.")
@click.option("--class-map", callback=options.class_map, help="0=1,1=2 or the model's names file.")
@click.option("--name", required=True, help="The registered model's name.")
@options.gate_options
@click.option("--prefix", default="val", show_default=True, help="The evaluation's whole prefix.")
@click.option(
    "--step", callback=options.step, help="Of the weights: a number, best, last or checkpoint."
)
@click.option("--leave-out", multiple=True, metavar="PATTERN", help="Files not to upload.")
@click.option("--tracking-uri", help="In place of MLFLOW_TRACKING_URI.")
@click.option("--registry-uri", help="In place of MLFLOW_REGISTRY_URI.")
@click.option("--workspace", help="In place of MLFLOW_WORKSPACE.")
@click.option("--dry-run", is_flag=True, help="Decide, and write nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print the decision as one JSON object.")
def register(run_id: str | None, *, truth: str | None, as_json: bool, **given: Any) -> None:
    """Register a model if its evaluation in RUN passes the gate. Exit status 1 if it does not."""
    from ..tracking.client.address import choose_store

    if (run_id is None) == (truth is None):
        raise click.UsageError("Give either a RUN that has evaluated the model, or --truth.")
    if given["split"] and not truth:
        raise click.UsageError("--split is for --truth. For a run's evaluation, give --prefix.")
    choose_store(*(given.pop(name) for name in ("tracking_uri", "registry_uri", "workspace")))
    gate, arguments = dm.Gate(**arguments_for(dm.Gate, given)), arguments_for(dm.register, given)
    if run_id is None:
        decision = _evaluate_and_register(
            gate, dm.read_truth(truth, split=given["split"], photos=given["photos"]), arguments
        )
    else:
        decision = dm.register(gate, run_id, **arguments)
    if as_json:
        show_json(asdict(decision))
    else:
        show(str(decision))
    click.get_current_context().exit(0 if decision.passed else 1)


def _evaluate_and_register(gate: "dm.Gate", truth: Any, arguments: dict[str, Any]) -> "dm.Decision":
    """In a new run, by COCO's rules for the kind of shape that the prefix ends in."""
    from ..tracking.client.address import current_address
    from ..tracking.logging import log_all

    if arguments["dry_run"] or arguments["step"] is not None:
        raise click.UsageError("--truth logs a new run, and so takes no --dry-run or --step.")
    split, _, shape = gate.prefix.rpartition("/")
    if shape not in SHAPE_KINDS:
        split, shape = gate.prefix, BOXES.name
    result = run_model(truth, arguments | {"iou_type": shape})
    address = current_address(run_name=f"{gate.name} at the gate")
    run = log_all(
        address, [(0, result)], LogOptions(prefix=split, score_threshold=gate.score_threshold)
    )
    say(f"The evaluation is in the run {run.run_id}.")
    return dm.register(gate, str(run.run_id), **arguments)
