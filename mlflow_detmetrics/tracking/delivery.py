"""Writes a parcel into a run. Every write can be repeated without leaving a second copy."""

import io

from mlflow import MlflowClient
from mlflow.entities import Metric, Run, RunTag
from msgspec.structs import replace
from PIL import Image

from ..api.evidence import checksum, with_step
from . import keys
from .artifacts import log_files
from .parcel import Parcel, now
from .runs import end_run, evaluation_points
from .standing import Standing

_IMAGES_TAG = "mlflow.loggedImages"
_THUMBNAIL_SIZE = 640, 640


def deliver(client: MlflowClient, run: Run, parcel: Parcel) -> None:
    if parcel.kind == "end":
        end_run(client, run, parcel.status, parcel.timestamp)
        return
    step = _next_step(client, run, parcel) if parcel.step is None else parcel.step
    standing = Standing(step, parcel.mean_ap, parcel.fingerprint)
    if parcel.kind == "scalars":
        _log_scalars(client, run, parcel, standing)
    elif parcel.kind == "evidence":
        _log_evidence(client, run, parcel, standing)
    else:
        _log_attachments(client, run, parcel, step)


def _next_step(client: MlflowClient, run: Run, parcel: Parcel) -> int:
    """The step that this evaluation has been given already, else the one after the highest."""
    history = evaluation_points(client, run, parcel.prefix)
    given = [point.step for point in history if point.timestamp == parcel.timestamp]
    return given[0] if given else max((point.step for point in history), default=-1) + 1


def _log_scalars(client: MlflowClient, run: Run, parcel: Parcel, standing: Standing) -> None:
    run_id, step, timestamp = run.info.run_id, standing.step, parcel.timestamp
    metrics = [Metric(key, value, timestamp, step) for key, value in parcel.metrics.items()]
    tags = dict(parcel.tags)
    if parcel.metrics.keys() & keys.evaluation_keys(parcel.prefix):
        best_points, best_tags = _best_so_far(run, parcel, standing)
        metrics, tags = metrics + best_points, tags | best_tags
    for key, values in parcel.series.items():
        if any(point.timestamp != timestamp for point in client.get_metric_history(run_id, key)):
            key = f"{key}_step_{step}"  # A second line under one key would zigzag with the first.
        metrics += [Metric(key, value, timestamp, at) for at, value in enumerate(values)]
    client.log_batch(run_id, metrics, tags=[RunTag(*tag) for tag in tags.items()], synchronous=True)


def _best_so_far(
    run: Run, parcel: Parcel, standing: Standing
) -> tuple[list[Metric], dict[str, str]]:
    """The point for `best/mAP`, if one is due, and the tags that the next evaluation reads."""
    best_tag, last_tag = (keys.tag_key(parcel.prefix, name) for name in ("best", "last_step"))
    holder = Standing.read(run.data.tags, best_tag)
    best = standing if holder is None or standing.beats(holder) else holder
    highest = max(standing.step, int(run.data.tags.get(last_tag, standing.step)))
    is_late = standing.step < highest
    if is_late and best is holder:
        return [], {}
    tags = {best_tag: best.tag(), last_tag: str(highest)}
    if best.mean_ap is None:
        return [], tags
    # MLflow sorts runs by a metric's newest value at its highest step.
    timestamp = now() if is_late else parcel.timestamp
    return [Metric(f"{parcel.prefix}/best/mAP", best.mean_ap, timestamp, highest)], tags


def _log_attachments(client: MlflowClient, run: Run, parcel: Parcel, step: int) -> None:
    """A parcel that comes late joins the step slider, and overwrites nothing of a later step."""
    shown_tag = keys.tag_key(parcel.prefix, "artifacts_step")
    files, tables = _stepped_pictures(parcel, step), {}
    tags = {_IMAGES_TAG: "True"} if parcel.pictures else {}
    if step >= int(run.data.tags.get(shown_tag, step)):
        files |= parcel.files | {f"{name}.png": png for name, png in parcel.pictures.items()}
        tables, tags[shown_tag] = parcel.tables, str(step)
    log_files(client, run, files, tables, tags)


def _log_evidence(client: MlflowClient, run: Run, parcel: Parcel, standing: Standing) -> None:
    """The run's first truth is shared by all slots. A slot with another truth brings its own."""
    slot_tag, truth_tag = (
        keys.evidence_tag(parcel.prefix, each) for each in (parcel.slot, "truth")
    )
    holder = Standing.read(run.data.tags, slot_tag)
    is_older = parcel.slot == "last" and holder is not None and standing.step < holder.step
    best = Standing.read(run.data.tags, keys.tag_key(parcel.prefix, "best"))
    is_worse = parcel.slot == "best" and standing != best and not standing.beats(holder)
    if is_older or is_worse:
        return
    shared = run.data.tags.get(truth_tag)
    is_shared = shared in (None, checksum(parcel.truth))
    standing = replace(
        standing, truth_file="truth.npz" if is_shared else f"{parcel.slot}-truth.npz"
    )
    folder = keys.evidence_folder(parcel.prefix)
    files = {f"{folder}/{parcel.slot}.npz": with_step(parcel.evidence, standing.step)}
    if shared is None or not is_shared:
        files[f"{folder}/{standing.truth_file}"] = parcel.truth
    tags = {slot_tag: standing.tag(), truth_tag: shared or checksum(parcel.truth)}
    log_files(client, run, files, {}, tags)


def _stepped_pictures(parcel: Parcel, step: int) -> dict[str, bytes]:
    """Named as by `log_image`, without its random part, which would make a retry a copy."""
    files: dict[str, bytes] = {}
    for name, png in parcel.pictures.items():
        stem = f"images/{name}+step+{step}+timestamp+{parcel.timestamp}+detmetrics"
        files |= {f"{stem}.png": png, f"{stem}+compressed.webp": _thumbnail(png)}
    return files


def _thumbnail(png: bytes) -> bytes:
    picture, webp = Image.open(io.BytesIO(png)), io.BytesIO()
    picture.thumbnail(_THUMBNAIL_SIZE)
    picture.save(webp, "WEBP", method=0)
    return webp.getvalue()
