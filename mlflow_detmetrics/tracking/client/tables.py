"""Tables, as MLflow's UI and `mlflow.load_table` find and read them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.utils.mlflow_tags import MLFLOW_LOGGED_ARTIFACTS

from .. import keys
from .artifacts import Artifacts

_LONGEST_TAG = 8000


def table_json(rows: Sequence[Mapping[str, Any]]) -> bytes:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    table = {"columns": columns, "data": [[row.get(column) for column in columns] for row in rows]}
    return msgspec.json.encode(table, enc_hook=lambda value: value.tolist())


def log_tables(client: MlflowClient, run: Run, tables: Mapping[str, bytes]) -> None:
    """Upload tables by path, and add them to the tag that lists a run's tables.

    A tag that is too long is cut off, which breaks the user's own `log_table`. So we fill no more
    than half of it, and further tables are plain JSON files.
    """
    artifacts = Artifacts(client, run.info.artifact_uri)
    entries = [{"path": artifacts.replace(*table), "type": "table"} for table in tables.items()]
    room = (_LONGEST_TAG if artifacts.can_overwrite() else keys.LONGEST_TAG) // 2
    if _listing(run, entries, room) is None:
        return
    # Read again at the last moment, since the user's thread writes it too.
    if tag := _listing(client.get_run(run.info.run_id), entries, room):
        client.set_tag(run.info.run_id, MLFLOW_LOGGED_ARTIFACTS, tag, synchronous=True)


def _listing(run: Run, entries: list[dict[str, str]], room: int) -> str | None:
    """The tag with as many of `entries` as fit, if that changes it."""
    try:
        listed = json.loads(run.data.tags.get(MLFLOW_LOGGED_ARTIFACTS, "[]"))
    except ValueError:
        return None
    tag = None
    for entry in entries:
        if entry not in listed and len(longer := json.dumps([*listed, entry])) <= room:
            listed, tag = [*listed, entry], longer
    return tag
