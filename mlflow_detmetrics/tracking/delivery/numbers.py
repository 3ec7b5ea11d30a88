"""Writes an evaluation's metrics, tags and data set into a run."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from mlflow import MlflowClient
from mlflow.entities import Metric, Run, RunTag

from .. import keys
from ..datasets import link_dataset
from ..failures import is_unreachable
from ..standing import Standing
from ..timeline import Timeline
from .uploads import Numbers


def send_numbers(client: MlflowClient, run: Run, timeline: Timeline, numbers: Numbers) -> None:
    standing, prefix, checkpoint = (
        timeline.standing_of(numbers),
        timeline.prefix,
        timeline.checkpoint,
    )
    if numbers.final and checkpoint and checkpoint.fingerprint and not standing.is_same(checkpoint):
        return  # The run's charts describe the checkpoint that another job has kept.
    sections = _sections(client, run, prefix, numbers, standing)
    tags = dict(numbers.tags)
    if numbers.metrics.keys() & keys.EVALUATION_KEYS:
        points, ranking = _best_so_far(timeline, standing)
        sections[""] += points
        tags |= ranking
    run_tags = [RunTag(keys.tag_key(prefix, name), value) for name, value in tags.items()]
    log = partial(client.log_batch, run.info.run_id, synchronous=True)
    requests: list[Callable[[], object]] = []
    if numbers.truth:
        requests.append(partial(link_dataset, client, run, prefix, numbers.truth))
    try:
        log([point for points in sections.values() for point in points], tags=run_tags)
    except Exception as error:
        if is_unreachable(error):
            raise
        # A store may limit the number of keys. What it refuses must not cost the rest.
        summary = partial(log, sections.pop(""), tags=run_tags)
        requests = [summary, *(partial(log, points) for points in sections.values()), *requests]
    _try_all(requests)


def send_checkpoint(client: MlflowClient, run: Run, timeline: Timeline) -> None:
    assert timeline.checkpoint is not None
    tag = keys.tag_key(timeline.prefix, "checkpoint")
    client.set_tag(run.info.run_id, tag, timeline.checkpoint.tag(), synchronous=True)


def _sections(
    client: MlflowClient, run: Run, prefix: str, numbers: Numbers, standing: Standing
) -> dict[str, list[Metric]]:
    """The points, by the first part of their names. The summary's have only one part."""
    sections: dict[str, list[Metric]] = defaultdict(list, {"": []})
    names = [*numbers.series, *numbers.metrics]
    given = keys.distinct_keys((f"{prefix}/{name}" for name in names), run.data.metrics)
    for name in names:
        key, section = given[f"{prefix}/{name}"], name.partition("/")[0] if "/" in name else ""
        if name in numbers.series:
            key, values = (
                _free_key(client, run, key, standing),
                list(enumerate(numbers.series[name])),
            )
        else:
            values = [(standing.step, numbers.metrics[name])]
        sections[section] += [Metric(key, value, standing.timestamp, at) for at, value in values]
    return sections


def _free_key(client: MlflowClient, run: Run, key: str, standing: Standing) -> str:
    """A key for a series that no other evaluation's has, since two lines under one would zigzag."""

    def candidates() -> Iterator[str]:
        yield from (key, stepped := f"{key}_step_{standing.step}")
        yield from (f"{stepped}_{number}" for number in itertools.count(2))

    def is_free(each: str) -> bool:
        points = (
            client.get_metric_history(run.info.run_id, each) if each in run.data.metrics else []
        )
        return all(point.timestamp == standing.timestamp for point in points)

    return next(filter(is_free, candidates()))


def _best_so_far(timeline: Timeline, standing: Standing) -> tuple[list[Metric], dict[str, str]]:
    """The points that are due for `best/mAP`, and the tags that sum up the evaluations so far."""
    newest = timeline.newest_arrival = max(timeline.newest_arrival, standing.timestamp)
    (best_then, highest_then), (best, highest) = map(timeline.until, (standing.timestamp, newest))
    key, points = f"{timeline.prefix}/best/mAP", []
    is_due = standing.step == highest_then or standing.is_same(best_then)
    if is_due and best_then and best_then.mean_ap is not None:
        points.append(Metric(key, best_then.mean_ap, standing.timestamp, highest_then))
    # MLflow sorts runs by a metric's newest value at its highest step.
    if newest > standing.timestamp and standing.is_same(best) and standing.mean_ap is not None:
        points.append(Metric(key, standing.mean_ap, newest, highest))
    return points, {"last_step": str(highest)} | ({"best": best.tag()} if best else {})


def _try_all(requests: list[Callable[[], object]]) -> None:
    """Make every request, unless the store is down, and then raise the first error."""
    errors = []
    for request in requests:
        try:
            request()
        except Exception as error:
            errors.append(error)
            if is_unreachable(error):
                break
    if errors:
        raise errors[0]
