"""What our metric keys begin with: their prefix, unless the framework logs such a key too."""

import logging
from collections.abc import Iterable

from mlflow import MlflowClient
from mlflow.entities import Metric, Run

from . import keys
from .delivery.batches import log_batch
from .delivery.uploads import Numbers, Part

_logger = logging.getLogger(__name__)


def metric_root(client: MlflowClient, run: Run, prefix: str, waiting: Iterable[Part]) -> str:
    """For the numbers that are `waiting`. Keys that have moved aside stay there."""
    ours = [each for each in waiting if isinstance(each, Numbers)]
    if ours and (
        any(each.is_aside for each in ours)
        or _has_moved_aside(run)
        or (not has_prefix(run, prefix) and _is_taken(client, run, prefix, ours))
    ):
        return f"{keys.ASIDE}/{prefix}"
    return known_root(run, prefix)


def has_prefix(run: Run, prefix: str) -> bool:
    """Whether we have logged under it."""
    names = "metrics", "settings", "last_step"
    return any(keys.tag_key(prefix, name) in run.data.tags for name in names)


def known_root(run: Run, prefix: str) -> str:
    """For a prefix that the run has."""
    return run.data.tags.get(_tag(prefix), prefix)


def keep_metric_root(client: MlflowClient, run: Run, prefix: str, root: str) -> None:
    """Before any metric is written under it. Our earlier points are copied there."""
    if root == known_root(run, prefix):
        return
    if has_prefix(run, prefix):
        copies = [
            Metric(f"{keys.ASIDE}/{each.key}", each.value, each.timestamp, each.step)
            for each in _our_points(client, run, prefix)
        ]
        log_batch(client, run.info.run_id, copies)
    client.set_tag(run.info.run_id, _tag(prefix), root, synchronous=True)
    if not _has_moved_aside(run):
        _logger.warning(
            "mlflow-detmetrics: the framework logs a key that we would too, so in run %s our "
            "metrics begin with %s/, as in %s/mAP. load, compare and Gate still take prefix=%r.",
            *(run.info.run_id, keys.ASIDE, root, prefix),
        )


def _is_taken(client: MlflowClient, run: Run, prefix: str, ours: list[Numbers]) -> bool:
    wanted = {f"{prefix}/{name}" for each in ours for name in each.metrics}
    times = {each.timestamp for each in ours}  # A request of ours can have arrived in part.
    points = _points(client, run, wanted & run.data.metrics.keys())
    return any(point.timestamp not in times for point in points)


def _our_points(client: MlflowClient, run: Run, prefix: str) -> list[Metric]:
    """An evaluation's points share a timestamp, and some are under keys that only we have."""
    points = _points(client, run, (key for key in run.data.metrics if key.startswith(f"{prefix}/")))
    marks = {f"{prefix}/{name}" for name in ("best/mAP", "mAP_undefined", "score_threshold")}
    times = {point.timestamp for point in points if point.key in marks}
    return [point for point in points if point.timestamp in times]


def _points(client: MlflowClient, run: Run, names: Iterable[str]) -> list[Metric]:
    return [point for key in names for point in client.get_metric_history(run.info.run_id, key)]


def _tag(prefix: str) -> str:
    return keys.tag_key(prefix, "metrics")


def _has_moved_aside(run: Run) -> bool:
    return any(
        key == _tag(root.removeprefix(f"{keys.ASIDE}/")) for key, root in run.data.tags.items()
    )
