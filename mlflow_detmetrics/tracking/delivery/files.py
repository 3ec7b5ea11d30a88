"""Writes an evaluation's pictures, pages and tables into a run, each marked with its origin."""

import io
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from mlflow import MlflowClient
from mlflow.entities import Run
from PIL.PngImagePlugin import PngInfo

from ...scoring.result import Source
from .. import keys
from ..background import without_forks
from ..client.artifacts import Artifacts
from ..client.runs import set_tags
from ..client.tables import log_tables
from ..history import History
from ..records import Record
from .uploads import Files

if TYPE_CHECKING:
    from PIL.Image import Image

_IMAGES_TAG = "mlflow.loggedImages"
_NAME_COLUMNS = 40


class Rank(NamedTuple):
    """Of the evaluations that the artifact root could describe, it describes the highest."""

    of_checkpoint: bool
    step: int
    timestamp: int
    final: bool


def shown_rank(run: Run, history: History) -> Rank | None:
    """That of the evaluation which the root describes now."""
    tags, prefix = run.data.tags, history.prefix
    if (tag := tags.get(keys.tag_key(prefix, "artifacts"))) is not None:
        shown, checkpoint = Rank(**msgspec.json.decode(tag)), history.checkpoint
        is_still_kept = checkpoint is not None and checkpoint.timestamp == shown.timestamp
        return shown._replace(of_checkpoint=shown.of_checkpoint and is_still_kept)
    step = tags.get(keys.tag_key(prefix, "artifacts_step"))
    return None if step is None else Rank(False, int(step), 0, False)


def send_files(client: MlflowClient, run: Run, history: History, files: Files) -> None:
    record, prefix = history.record_of(files), history.prefix
    of_checkpoint = files.of_checkpoint and record.is_same(history.checkpoint)
    rank, shown = Rank(of_checkpoint, *record.place, files.final), shown_rank(run, history)
    artifacts = Artifacts(client, run.info.artifact_uri)
    tags: dict[str, str] = {}
    # Where a file can be written only once, its name is saved for the final evaluation.
    for_root = files.for_root and (shown is None or rank >= shown)
    for_root = for_root and (files.final or artifacts.can_overwrite())
    source = Source(run.info.run_id, run.info.run_name or "", prefix, record.step)
    remark = ", the kept checkpoint" * of_checkpoint
    for name, drawn in files.pictures.items() if for_root or files.for_slider else ():
        name, (picture, png) = keys.root_name(prefix, name), _captioned(drawn, source, remark)
        if files.for_slider:
            _add_to_slider(artifacts, name, png, picture, record)
            tags |= {} if _IMAGES_TAG in run.data.tags else {_IMAGES_TAG: "True"}
        if for_root:
            artifacts.replace(f"{name}.png", png)
    if for_root:
        _replace_texts(client, run, files, source, remark)
        tags[keys.tag_key(prefix, "artifacts")] = msgspec.json.encode(rank._asdict()).decode()
        tags[keys.tag_key(prefix, "artifacts_step")] = str(record.step)
    if tags:
        set_tags(client, run, tags)


def _replace_texts(
    client: MlflowClient, run: Run, files: Files, source: Source, remark: str
) -> None:
    artifacts, folder = Artifacts(client, run.info.artifact_uri), keys.folder(source.prefix)
    caption = f"{source}{remark}"
    for name, page in files.pages.items():
        with without_forks():
            from ...display.html import with_caption
        path = f"{keys.root_name(source.prefix, name)}.html"
        artifacts.replace(path, with_caption(page.decode(), caption).encode())
    if files.notes:
        artifacts.replace(f"{folder}/notes.txt", f"{caption}\n\n".encode() + files.notes)
    tables = {f"{folder}/{keys.json_name(name)}": table for name, table in files.tables.items()}
    log_tables(client, run, tables)


def _captioned(png: bytes, source: Source, remark: str) -> tuple["Image", bytes]:
    """The picture under its caption, and that as a PNG file."""
    with without_forks():
        from ...report.plots.caption import captioned, with_palette
        from ...report.plots.names import picture_name

        name = picture_name(source.run_name, "", columns=_NAME_COLUMNS)
        caption = f"{source._replace(run_name=name)}{remark}"
        picture, text = captioned(png, caption), PngInfo()
        small = with_palette(picture)
    text.add_text("Description", caption)
    return picture, _saved(small, "PNG", pnginfo=text)


def _add_to_slider(
    artifacts: Artifacts, name: str, png: bytes, picture: "Image", record: Record
) -> None:
    """Named as by `log_image`, without its random part, which would make a retry a copy."""
    from ...report.plots.caption import for_card

    stem = f"images/{name}+step+{record.step}+timestamp+{record.timestamp}+detmetrics"
    artifacts.add(f"{stem}.png", png)
    artifacts.add(
        f"{stem}+compressed.webp", _saved(for_card(picture), "WEBP", method=2, quality=70)
    )


def _saved(picture: "Image", kind: str, **options: Any) -> bytes:
    with without_forks():
        picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()
