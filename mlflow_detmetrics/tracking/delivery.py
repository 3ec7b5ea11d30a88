"""Writes a parcel into a run. Every write can be repeated without leaving a second copy."""

import io
import json
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import msgspec
from mlflow import MlflowClient
from mlflow.entities import Metric, Run, RunStatus, RunTag
from mlflow.exceptions import MlflowException
from PIL import Image

from . import keys
from .address import Address
from .parcel import Parcel

_TABLES_TAG, _IMAGES_TAG = "mlflow.loggedArtifacts", "mlflow.loggedImages"
_THUMBNAIL_SIZE = 640, 640


class RunGoneError(Exception):
    """The run is deleted, or never existed."""


class Standing(msgspec.Struct):
    """Which evaluation holds a place, such as "best", as a tag remembers it."""

    step: int
    mean_ap: float | None = msgspec.field(name="mAP")
    fingerprint: str

    @classmethod
    def read(cls, tags: Mapping[str, str], key: str) -> "Standing | None":
        return msgspec.json.decode(tags[key], type=cls) if key in tags else None

    def tag(self) -> str:
        return msgspec.json.encode(self).decode()

    def beats(self, holder: "Standing | None") -> bool:
        """Whether to replace `holder`. Values on another truth are not ranked: the newer stands."""
        if holder is None or holder.fingerprint != self.fingerprint or holder.mean_ap is None:
            return True
        return self.mean_ap is not None and self.mean_ap > holder.mean_ap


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
    run_id, shown_tag = run.info.run_id, keys.tag_key(parcel.prefix, "artifacts_step")
    files = _stepped_pictures(parcel, step)
    tags = _viewer_tags(run, parcel)
    if step >= int(run.data.tags.get(shown_tag, step)):
        files |= parcel.files | parcel.tables
        files |= {f"{name}.png": png for name, png in parcel.pictures.items()}
        tags[shown_tag] = str(step)
    upload(client, run_id, files)
    client.log_batch(run_id, tags=[RunTag(*tag) for tag in tags.items()], synchronous=True)


def _stepped_pictures(parcel: Parcel, step: int) -> dict[str, bytes]:
    """Named as by `log_image`, without its random part, which would make a retry a copy."""
    files: dict[str, bytes] = {}
    for name, png in parcel.pictures.items():
        stem = f"images/{name}+step+{step}+timestamp+{parcel.timestamp}+detmetrics"
        files |= {f"{stem}.png": png, f"{stem}+compressed.webp": _thumbnail(png)}
    return files


def _viewer_tags(run: Run, parcel: Parcel) -> dict[str, str]:
    """What makes the UI look for pictures, and show JSON files as tables."""
    tags = {_IMAGES_TAG: "True"} if parcel.pictures else {}
    listed = json.loads(run.data.tags.get(_TABLES_TAG, "[]"))
    tables = [{"path": path, "type": "table"} for path in parcel.tables]
    if new_tables := [table for table in tables if table not in listed]:
        tags[_TABLES_TAG] = json.dumps(listed + new_tables)
    return tags


def upload(client: MlflowClient, run_id: str, files: Mapping[str, bytes]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        client.log_artifacts(run_id, folder)


def _thumbnail(png: bytes) -> bytes:
    picture, webp = Image.open(io.BytesIO(png)), io.BytesIO()
    picture.thumbnail(_THUMBNAIL_SIZE)
    picture.save(webp, "WEBP", method=0)
    return webp.getvalue()
