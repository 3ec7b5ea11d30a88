"""What our metric keys begin with: their prefix, unless the framework logs such a key too."""

import logging
from collections.abc import Iterable

from mlflow import MlflowClient
from mlflow.entities import Run

from . import keys
from .delivery.uploads import Numbers, Part

_logger = logging.getLogger(__name__)


def metric_root(client: MlflowClient, run: Run, prefix: str, waiting: Iterable[Part]) -> str:
    """The prefix's first evaluation decides, and a tag keeps that."""
    tags, aside = run.data.tags, f"{keys.ASIDE}/{prefix}"
    if any(keys.tag_key(prefix, name) in tags for name in ("metrics", "settings", "last_step")):
        return known_root(run, prefix)
    ours = [each for each in waiting if isinstance(each, Numbers)]
    shared = {
        f"{prefix}/{name}" for each in ours for name in each.metrics
    } & run.data.metrics.keys()
    times = {each.timestamp for each in ours}  # A request of ours can have arrived in part.
    points = (p for key in shared for p in client.get_metric_history(run.info.run_id, key))
    is_taken = any(each.is_aside for each in ours) or any(p.timestamp not in times for p in points)
    return aside if ours and (is_taken or _has_moved_aside(run)) else prefix


def known_root(run: Run, prefix: str) -> str:
    """For a prefix that the run has."""
    return run.data.tags.get(_tag(prefix), prefix)


def keep_metric_root(client: MlflowClient, run: Run, prefix: str, root: str) -> None:
    """Before any metric is written under it."""
    if root == prefix or _tag(prefix) in run.data.tags:
        return
    client.set_tag(run.info.run_id, _tag(prefix), root, synchronous=True)
    if not _has_moved_aside(run):
        _logger.warning(
            "mlflow-detmetrics: the framework logs a key that we would too, so in run %s our "
            "metrics begin with %s/, as in %s/mAP. load, compare and Gate still take prefix=%r.",
            *(run.info.run_id, keys.ASIDE, root, prefix),
        )


def _tag(prefix: str) -> str:
    return keys.tag_key(prefix, "metrics")


def _has_moved_aside(run: Run) -> bool:
    return any(
        key == _tag(root.removeprefix(f"{keys.ASIDE}/")) for key, root in run.data.tags.items()
    )
