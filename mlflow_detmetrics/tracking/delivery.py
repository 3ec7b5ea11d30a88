"""Writes a parcel into a run. Every write can be repeated without leaving a second copy."""

import io
import json
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Run, RunStatus, RunTag
from mlflow.exceptions import MlflowException
from msgspec.structs import replace
from PIL import Image

from ..api.evidence import checksum, with_step
from . import keys
from .address import Address
from .parcel import Parcel
from .standing import Standing

_TABLES_TAG, _IMAGES_TAG = "mlflow.loggedArtifacts", "mlflow.loggedImages"
_THUMBNAIL_SIZE = 640, 640


class RunGoneError(Exception):
    """The run is deleted, or never existed."""


def start_run(client: MlflowClient, address: Address) -> Run:
    experiment_id = address.experiment_id or "0"
    if name := address.experiment_name:
        try:
            found = client.get_experiment_by_name(name)
            experiment_id = found.experiment_id if found else client.create_experiment(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            return start_run(client, address)  # Another job has just created it.
    return client.create_run(experiment_id, run_name=address.run_name)


def live_run(client: MlflowClient, run_id: str) -> Run:
    try:
        run = client.get_run(run_id)
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise RunGoneError(f"there is no run {run_id!r}") from error
        raise
    if run.info.lifecycle_stage == "deleted":
        raise RunGoneError(f"the run {run_id} is deleted")
    return run


def deliver(client: MlflowClient, run: Run, parcel: Parcel) -> None:
    if parcel.kind == "end":
        _end_run(client, run, parcel)
        return
    step = _next_step(client, run, parcel) if parcel.step is None else parcel.step
    standing = Standing(step, parcel.mean_ap, parcel.fingerprint)
    if parcel.kind == "scalars":
        _log_scalars(client, run, parcel, standing)
    elif parcel.kind == "evidence":
        _log_evidence(client, run, parcel, standing)
    else:
        _log_attachments(client, run, parcel, step)


def _end_run(client: MlflowClient, run: Run, parcel: Parcel) -> None:
    """`set_terminated` would print the server's URI, password and all, on standard output."""
    status = RunStatus.from_string(parcel.status)
    client._tracking_client.store.update_run_info(run.info.run_id, status, parcel.timestamp, None)


def _next_step(client: MlflowClient, run: Run, parcel: Parcel) -> int:
    """The step that this evaluation has been given already, else the one after the highest."""
    history = client.get_metric_history(run.info.run_id, f"{parcel.prefix}/mAP")
    given = [point.step for point in history if point.timestamp == parcel.timestamp]
    return given[0] if given else max((point.step for point in history), default=-1) + 1


def _log_scalars(client: MlflowClient, run: Run, parcel: Parcel, standing: Standing) -> None:
    run_id, step, timestamp = run.info.run_id, standing.step, parcel.timestamp
    metrics = [Metric(key, value, timestamp, step) for key, value in parcel.metrics.items()]
    tags = dict(parcel.tags)
    if f"{parcel.prefix}/mAP" in parcel.metrics:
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
    # MLflow sorts runs by a metric's newest value at its highest step.
    timestamp = time.time_ns() // 1_000_000 if is_late else parcel.timestamp
    point = Metric(f"{parcel.prefix}/best/mAP", best.mean_ap or 0.0, timestamp, highest)
    return [point], {best_tag: best.tag(), last_tag: str(highest)}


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


def log_files(
    client: MlflowClient,
    run: Run,
    files: Mapping[str, bytes],
    tables: Mapping[str, bytes],
    tags: Mapping[str, str],
) -> None:
    """Upload files and tables by artifact path, and then set the tags that speak of them."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in {**files, **tables}.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        client.log_artifacts(run.info.run_id, folder)
    listed = json.loads(run.data.tags.get(_TABLES_TAG, "[]"))  # The UI shows only these as tables.
    entries = [{"path": name, "type": "table"} for name in tables]
    if unlisted := [entry for entry in entries if entry not in listed]:
        tags = {**tags, _TABLES_TAG: json.dumps(listed + unlisted)}
    client.log_batch(run.info.run_id, tags=[RunTag(*tag) for tag in tags.items()], synchronous=True)


def _thumbnail(png: bytes) -> bytes:
    picture, webp = Image.open(io.BytesIO(png)), io.BytesIO()
    picture.thumbnail(_THUMBNAIL_SIZE)
    picture.save(webp, "WEBP", method=0)
    return webp.getvalue()
