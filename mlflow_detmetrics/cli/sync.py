"""`mlflow-detmetrics sync`."""

from pathlib import Path

import click

from ..errors import TrackingError, counted
from .output import show


@click.command()
@click.option("--spool", type=Path, metavar="FOLDER", help="In place of MLFLOW_DETMETRICS_SPOOL.")
def sync(spool: Path | None) -> None:
    """Upload what an outage or a crash has left in the spool.

    Each point arrives once, and it is safe beside running jobs. For a store whose URI holds
    credentials, set MLFLOW_TRACKING_URI as the job did.
    """
    from ..tracking.delivery.spool import spool_folder
    from ..tracking.delivery.sync import sync

    outcomes = sync(spool.absolute() if spool else spool_folder())
    delivered = sum(each.sent for each in outcomes)
    show(f"Delivered {counted(delivered, 'upload')}." if outcomes else "Nothing is waiting.")
    problems = dict.fromkeys(problem for each in outcomes for problem in each.problems)
    kept = [f"Still waiting: {o.folder}" for o in outcomes if o.problems and o.folder.exists()]
    if problems:
        raise TrackingError("\n".join([*problems, *kept]))
