"""Writes an evaluation's metrics, tags and data set into a run."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from mlflow import MlflowClient
from mlflow.entities import Metric, Run, RunTag

from .. import keys
from ..client.failures import is_unreachable
from ..history import History
from ..links import Link, link_dataset, link_model_input, model_link
from ..metric_root import keep_metric_root
from ..photo_folders import remember_photos
from ..records import Record
from .batches import log_batch
from .uploads import Numbers

Request = Callable[[], object]
_RANKED = "/"  # The section of the point that stands for the evaluation.


def send_numbers(client: MlflowClient, run: Run, history: History, numbers: Numbers) -> None:
    record, prefix = history.record_of(numbers), history.prefix
    if numbers.final and not _is_featured(record, history):
        return
    if numbers.photos:
        remember_photos(run.info.run_id, prefix, numbers.fingerprint, numbers.photos)
    keep_metric_root(client, run, prefix, history.root)
    link = model_link(client, run, numbers)
    sections = _sections(client, run, history.root, numbers, record, link)
    tags, ranked = dict(numbers.tags), sections.pop(_RANKED, [])
    if ranked:
        points, ranking = _best_so_far(history, record)
        ranked, tags = ranked + points, tags | ranking
    run_tags = [RunTag(keys.tag_key(prefix, name), value) for name, value in tags.items()]
    log = partial(log_batch, client, run.info.run_id)

    def log_in_parts() -> None:
        """A store may limit the number of keys, or refuse one. That must not cost the others."""
        log(ranked, run_tags)
        summary = sections.pop("", [])
        singly = partial(_try_all, [partial(log, [point]) for point in summary])
        others = [partial(log, points) for points in sections.values()]
        _try_all([partial(_or_else, partial(log, summary), singly), *others])

    everything = ranked + [point for points in sections.values() for point in points]
    requests: list[Request] = [partial(_or_else, partial(log, everything, run_tags), log_in_parts)]
    if numbers.truth:
        requests.append(partial(link_dataset, client, run, prefix, numbers.truth))
    if link:
        requests.append(partial(link_model_input, client, run, link["model_id"]))
    _try_all(requests)


def send_checkpoint(client: MlflowClient, run: Run, history: History) -> None:
    assert history.checkpoint is not None
    tag = keys.tag_key(history.prefix, "checkpoint")
    client.set_tag(run.info.run_id, tag, history.checkpoint.tag(), synchronous=True)


def _is_featured(record: Record, history: History) -> bool:
    """Whether the run's charts are to describe it, and not what another job has logged."""
    if history.checkpoint and history.checkpoint.fingerprint:
        return record.is_same(history.checkpoint)
    return history.last is None or record.step >= history.last.step


def _sections(
    client: MlflowClient, run: Run, root: str, numbers: Numbers, record: Record, link: Link
) -> dict[str, list[Metric]]:
    """The points, by the first part of their names. The summary's have only one part."""
    sections: dict[str, list[Metric]] = defaultdict(list)
    names = [*numbers.series, *numbers.metrics]
    given = keys.distinct_keys((f"{root}/{name}" for name in names), run.data.metrics)
    for name in names:
        key, section = given[f"{root}/{name}"], name.partition("/")[0] if "/" in name else ""
        section = _RANKED if name in keys.EVALUATION_KEYS else section
        if name in numbers.series:
            key = _free_key(client, run, key, record)
            values = enumerate(numbers.series[name])
            sections[section] += [Metric(key, value, record.timestamp, at) for at, value in values]
        else:
            point = Metric(key, numbers.metrics[name], record.timestamp, record.step, **link)
            sections[section].append(point)
    return sections


def _free_key(client: MlflowClient, run: Run, key: str, record: Record) -> str:
    """A key for a series that no other evaluation's has, since two lines under one would zigzag."""
    free, number = key, 0
    while free in run.data.metrics:
        points = client.get_metric_history(run.info.run_id, free)
        if all(point.timestamp == record.timestamp for point in points):
            break
        number += 1
        free = f"{key}_step_{record.step}" + (f"_{number}" if number > 1 else "")
    return free


def _best_so_far(history: History, record: Record) -> tuple[list[Metric], dict[str, str]]:
    """The points that are due for `best/mAP`, and the tags that sum up the evaluations so far."""
    then, latest, newest = history.arrive(record)
    key, points = f"{history.root}/best/mAP", []
    is_due = record.step == then.highest or record.is_same(then.best)
    if is_due and then.best and then.best.mean_ap is not None:
        points.append(Metric(key, then.best.mean_ap, record.timestamp, then.highest))
    # MLflow sorts runs by a metric's newest value at its highest step.
    if not record.is_same(newest) and record.is_same(latest.best) and record.mean_ap is not None:
        points.append(Metric(key, record.mean_ap, newest.timestamp, latest.highest))
    tags = {"last_step": str(latest.highest)}
    return points, tags | ({"best": latest.best.tag()} if latest.best else {})


def _or_else(request: Request, if_refused: Request) -> None:
    try:
        request()
    except Exception as error:
        if is_unreachable(error):
            raise
    else:
        return
    if_refused()


def _try_all(requests: Sequence[Request]) -> None:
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
