"""An upload as a file in the spool. docs/outages.md describes the format."""

import hashlib
from pathlib import PurePosixPath

import msgspec

from .. import keys
from .uploads import End, Evidence, Files, Numbers, Upload

FORMAT_VERSION = 2


class UnreadableError(Exception):
    """A file in the spool is damaged, or of a newer format."""


class _Envelope(msgspec.Struct):
    version: int
    checksum: bytes = b""
    content: bytes = b""


def encode(upload: Upload) -> bytes:
    content = msgspec.msgpack.encode(upload)
    envelope = _Envelope(FORMAT_VERSION, hashlib.sha256(content).digest(), content)
    return msgspec.msgpack.encode(envelope)


def decode(file: bytes) -> Upload:
    try:
        envelope = msgspec.msgpack.decode(file, type=_Envelope)
        if envelope.version > FORMAT_VERSION:
            raise UnreadableError(f"has format {envelope.version}: upgrade mlflow-detmetrics")
        if envelope.version == 1:
            return _upgraded(msgspec.msgpack.decode(file, type=_Format1))
        if hashlib.sha256(envelope.content).digest() != envelope.checksum:
            raise ValueError("its checksum does not match")
        return msgspec.msgpack.decode(envelope.content, type=Upload)
    except (msgspec.DecodeError, ValueError) as error:
        raise UnreadableError(f"is damaged ({error})") from None


class _Format1(msgspec.Struct):
    """One shape for every kind of upload, with whole names."""

    kind: str
    prefix: str = ""
    timestamp: int = 0
    step: int | None = None
    fingerprint: str = ""
    mean_ap: float | None = None
    metrics: dict[str, float] = {}
    series: dict[str, list[float]] = {}
    tags: dict[str, str] = {}
    pictures: dict[str, bytes] = {}
    files: dict[str, bytes] = {}
    tables: dict[str, bytes] = {}
    slot: str = ""
    evidence: bytes = b""
    truth: bytes = b""
    status: str = ""


def _upgraded(old: _Format1) -> Upload:
    shared = "prefix", "timestamp", "step", "fingerprint", "mean_ap"
    part = {name: getattr(old, name) for name in shared}
    key, tag = len(old.prefix) + 1, len(keys.tag_key(old.prefix, ""))
    match old.kind:
        case "scalars":
            return Numbers(
                metrics={name[key:]: value for name, value in old.metrics.items()},
                series={name[key:]: values for name, values in old.series.items()},
                tags={name[tag:]: value for name, value in old.tags.items()},
                **part,
            )
        case "attachments":
            notes = old.files.pop(f"{keys.folder(old.prefix)}/notes.txt", b"")
            return Files(
                pictures={name[key:]: png for name, png in old.pictures.items()},
                pages={PurePosixPath(name).stem[key:]: page for name, page in old.files.items()},
                tables={PurePosixPath(name).stem: table for name, table in old.tables.items()},
                notes=notes,
                for_slider=True,
                for_root=True,
                final=bool(old.files),
                **part,
            )
        case "evidence":
            return Evidence(roles=[old.slot], truth=old.truth, predictions=old.evidence, **part)
        case "end":
            return End(timestamp=old.timestamp, status=old.status)
    raise ValueError("it is of no known kind")
