"""`mlflow-detmetrics sync`."""

import click

from ..errors import TrackingError, counted
from .output import show


@click.command()
def sync() -> None:
    """Deliver what an outage or a crash has left in the spool.

    Each point arrives once, and it is safe beside running jobs. For a store whose URI holds
    credentials, set MLFLOW_TRACKING_URI as the job did.
    """
    from ..tracking.sync import sync

    outcomes = list(sync())
    delivered = sum(count for count, _ in outcomes)
    show(f"Delivered {counted(delivered, 'parcel')}." if outcomes else "Nothing is waiting.")
    if problems := [problem for _, problem in outcomes if problem]:
        raise TrackingError("\n".join(problems))
