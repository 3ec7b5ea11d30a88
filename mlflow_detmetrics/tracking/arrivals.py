"""The evaluations whose numbers have reached a run."""

import math
from collections.abc import Callable

from mlflow import MlflowClient
from mlflow.entities import Run

from . import keys
from .metric_root import known_root
from .records import Record

Lookup = Callable[[MlflowClient, Run, str], list[Record]]  # Under a prefix, oldest first.


def arrived(client: MlflowClient, run: Run, prefix: str) -> list[Record]:
    points = {
        (point.timestamp, point.step, point.value if name == "mAP" else None)
        for name in keys.EVALUATION_KEYS
        if (key := f"{known_root(run, prefix)}/{name}") in run.data.metrics
        for point in client.get_metric_history(run.info.run_id, key)
    }
    return [
        Record(step, mean_ap, "", timestamp)
        for timestamp, step, mean_ap in sorted(points, key=lambda point: point[:2])
        if not math.isnan(mean_ap or 0)
    ]


class Arrivals:
    """Files follow their numbers, so their sender can spare itself the request."""

    def __init__(self) -> None:
        self._by_prefix: dict[str, list[Record]] = {}

    def fetch(self, client: MlflowClient, run: Run, prefix: str) -> list[Record]:
        """For the sender of numbers, which adds to the list whatever it sends."""
        found = self._by_prefix[prefix] = arrived(client, run, prefix)
        return found

    def recall(self, client: MlflowClient, run: Run, prefix: str) -> list[Record]:
        """That list, if it has the run's last step."""
        known = self._by_prefix.get(prefix, [])
        last_step = run.data.tags.get(keys.tag_key(prefix, "last_step"))
        is_current = any(str(each.step) == last_step for each in known)
        return known if is_current else arrived(client, run, prefix)
