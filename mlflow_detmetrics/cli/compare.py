"""`mlflow-detmetrics compare`."""

from typing import Any

import click

import mlflow_detmetrics as dm

from . import options
from .output import show, show_json


@click.command()
@click.argument("baseline_run")
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@click.option("--prefix", default="val", show_default=True, help="The evaluation's whole prefix.")
@click.option("--step", default="last", callback=options.step, help="A number, best or last.")
@click.option("--resamples", type=int, default=1000, show_default=True)
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--log", is_flag=True, help="Put the table, picture and report in each RUN.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not tables.")
def compare(
    baseline_run: str, runs: list[str], *, prefix: str, step: int | str, as_json: bool, **given: Any
) -> None:
    """Say how each RUN differs from BASELINE_RUN, and whether the difference is real."""
    baseline = dm.load(baseline_run, prefix=prefix, step=step)
    records = []
    for run_id in runs:
        candidate = dm.load(run_id, prefix=prefix, step=step)
        comparison = dm.compare(baseline, candidate, **given)
        records.append({**_identity(candidate), **comparison.to_dict()})
        if not as_json:
            show(f"{comparison}\n")
    if as_json:
        show_json({"baseline": _identity(baseline), "candidates": records})
    elif len(records) > 1:
        ranked = sorted(records, key=lambda record: -(record["summary"]["mAP"]["delta"] or 0))
        show("\n".join(["By mAP:", *(record["verdict"] for record in ranked)]))


def _identity(result: "dm.Result") -> dict[str, Any]:
    return result.source._asdict() if result.source else {}
