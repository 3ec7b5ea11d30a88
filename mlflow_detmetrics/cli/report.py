"""`mlflow-detmetrics report`."""

from typing import Any

import click

import mlflow_detmetrics as dm

from . import options
from .output import say


@click.command()
@click.argument("run")
@click.option("--out", metavar="FILE", required=True, help="The HTML page to write.")
@click.option("--baseline", metavar="RUN", help="Show what has changed since this run.")
@click.option("--photos", metavar="FOLDER", help="Put small copies of the images in the page.")
@click.option("--prefix", default="val", show_default=True, help="The evaluation's whole prefix.")
@click.option(
    "--step", default="last", callback=options.step, help="A number, best, checkpoint or last."
)
@click.option("--score-threshold", type=float, help="By default, the one with the best F1.")
def report(
    run: str, *, out: str, baseline: str | None, prefix: str, step: int | str, **given: Any
) -> None:
    """Write the report of a logged RUN to a file. Nothing is uploaded."""
    result = dm.load(run, prefix=prefix, step=step)
    before = None if baseline is None else dm.load(baseline, prefix=prefix, step=step)
    dm.write_report(result, out, baseline=before, **given)
    say(f"The report is in {out}.")
