"""Evidence: an evaluation's truth and predictions, in compact and lossless arrays.

docs/evidence.md describes the format. The truth is a file of its own, so that a run needs only one.
"""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ...arrays import Array
from ...data import Annotations, ClassInfo, Id, ImageInfo, Instances
from ...data.file_names import without_location
from ...data.ids import id_column
from ...engine.options import make_protocol, options_of
from ...errors import InputError
from ...inputs.joining.columns import build_predictions, build_truth
from ...scoring.result import ModelOrigin, Result
from ...shapes import BOXES, ShapeKind
from .pseudonyms import pseudonymous

FORMAT_VERSION = 1
LARGEST_CONTENT = 16 << 30

_HEADER, _CONTENTS, _STEP = "header.json", "contents.json", "step.json"
_FIELDS = {"area": "areas", "score": "scores"} | {n: n for n in ("crowd", "difficult", "ignore")}
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, msgspec.DecodeError, EOFError, OSError,
    LookupError, ValueError, TypeError, RuntimeError, MemoryError,
)  # fmt: skip


class Evidence(NamedTuple):
    """Two files. Equal truths give equal bytes."""

    truth: bytes
    predictions: bytes


class _Header(msgspec.Struct):
    version: int
    checksum: str = ""


class _TruthContents(msgspec.Struct):
    images: list[ImageInfo]
    class_ids: list[Id]


class _ModelFacts(msgspec.Struct, omit_defaults=True):
    class_map: dict[int, Id] = {}
    latency_ms: float | None = None
    weights_digest: str = ""
    flavor: str = ""
    options: dict[str, Any] = {}


class _PredictionsContents(msgspec.Struct):
    truth_checksum: str
    truth_origin: str
    origin: str
    classes: list[ClassInfo]
    settings: dict[str, Any]
    notes: list[str]
    box_format: str = "xywh"
    model: _ModelFacts | msgspec.UnsetType = msgspec.UNSET


def pack_evidence(result: Result, *, for_ranking: bool = False) -> Evidence:
    """`for_ranking` leaves out what says which images these are and where they came from."""
    truth, predictions, shape = result.truth, result.predictions, result.protocol.shape
    # Classes without objects can come and go with the predictions, so they are listed with those.
    used, label = np.unique(truth.label, return_inverse=True)
    optional = {"difficult": truth.difficult, "ignore": truth.ignore}
    flags = {"crowd": truth.crowd} | {name: each for name, each in optional.items() if each.any()}
    images = pseudonymous(truth.images) if for_ranking else truth.images.public
    truth_file = _write(
        _TruthContents(images, [truth.classes.ids[at] for at in used]),
        _columns(truth, shape) | {"label": label, "area": truth.stated_area} | flags,
    )
    *_, digest, flavor, options = result.model
    facts = _ModelFacts(dict(predictions.class_map), result.latency_ms, digest, flavor, {**options})
    contents = _PredictionsContents(
        truth_checksum=checksum(truth_file),
        truth_origin="the truth" if for_ranking else without_location(truth.origin),
        origin="the predictions" if for_ranking else without_location(predictions.origin),
        classes=list(truth.classes),
        settings=options_of(result.protocol),
        notes=[] if for_ranking else [*truth.notes, *predictions.notes],
        box_format=predictions.box_format,
        model=msgspec.UNSET if facts == _ModelFacts() else facts,
    )
    columns = {"label": predictions.label, "score": predictions.scores}
    return Evidence(truth_file, _write(contents, _columns(predictions, shape) | columns))


def with_step(predictions_file: bytes, step: int) -> bytes:
    """The file with its step added, which may not be known until it is uploaded."""
    file = io.BytesIO(predictions_file)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(zipfile.ZipInfo(_STEP), str(step))
    return file.getvalue()


def checksum(file: bytes) -> str:
    """The checksum that an evidence file states."""
    header = zipfile.ZipFile(io.BytesIO(file)).read(_HEADER)
    return msgspec.json.decode(header, type=_Header).checksum


def unpack_evidence(evidence: Evidence, origin: str) -> tuple[Result, int]:
    """The result again, and its step. `origin` names the evidence in messages."""
    try:
        truth_members, members = _read(evidence.truth), _read(evidence.predictions)
        return _result(truth_members, members), int(members[_STEP])
    except _NewerFormatError as error:
        raise InputError(
            f"{origin} has format version {error}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade mlflow-detmetrics."
        ) from None
    except _DAMAGE as error:
        raise InputError(f"{origin} is damaged ({error}). Log that evaluation again.") from error


class _NewerFormatError(Exception):
    pass


def _columns(instances: Instances, shape: ShapeKind) -> dict[str, Array]:
    columns = {"rows_per_image": np.diff(instances.image_offsets)}
    return columns | BOXES.pack(instances) | shape.pack(instances)


def _annotations(
    arrays: Mapping[str, Array], shape: ShapeKind, images: list[Id], classes: list[Id], origin: str
) -> Annotations:
    rows_per_image, label = arrays["rows_per_image"], arrays["label"]
    columns: dict[str, Any] = BOXES.unpack(arrays) | shape.unpack(arrays)
    columns |= {field: arrays[name] for name, field in _FIELDS.items() if name in arrays}
    if {len(label), *map(len, columns.values())} != {rows_per_image.sum()}:
        raise ValueError("its columns differ in length")
    return Annotations(
        origin=origin,
        image_ids=id_column(images, np.arange(len(images)).repeat(rows_per_image)),
        class_ids=id_column(classes, label),
        **columns,
    )


def _result(truth_members: Mapping[str, bytes], members: Mapping[str, bytes]) -> Result:
    listed = msgspec.json.decode(truth_members[_CONTENTS], type=_TruthContents)
    contents = msgspec.json.decode(members[_CONTENTS], type=_PredictionsContents)
    if contents.truth_checksum != _hash(truth_members):
        raise ValueError("its predictions belong to another truth")
    protocol = make_protocol(**contents.settings)
    ids = [image.id for image in listed.images], listed.class_ids
    objects = _annotations(_arrays(truth_members), protocol.shape, *ids, contents.truth_origin)
    truth = build_truth(replace(objects, images=listed.images, classes=contents.classes))
    ids = list(truth.images.ids), list(truth.classes.ids)
    detections = _annotations(_arrays(members), protocol.shape, *ids, contents.origin)
    found = build_predictions(detections, truth)
    facts, notes = contents.model or _ModelFacts(), tuple(contents.notes)
    found = replace(found, notes=notes, box_format=contents.box_format, class_map=facts.class_map)
    result = Result(truth, found, protocol)
    result.latency_ms = facts.latency_ms
    result.model = ModelOrigin("", None, facts.weights_digest, facts.flavor, facts.options)
    return result


def _write(contents: msgspec.Struct, columns: Mapping[str, Array]) -> bytes:
    members = {_CONTENTS: msgspec.json.encode(contents)}
    for name, column in columns.items():
        np.save(file := io.BytesIO(), _narrowed(column), allow_pickle=False)
        members[f"{name}.npy"] = file.getvalue()
    header = msgspec.json.encode(_Header(FORMAT_VERSION, _hash(members)))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in {_HEADER: header, **members}.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return file.getvalue()


def _read(file: bytes) -> dict[str, bytes]:
    archive = zipfile.ZipFile(io.BytesIO(file))
    if sum(member.file_size for member in archive.infolist()) > LARGEST_CONTENT:
        raise ValueError(f"it would unpack to more than {LARGEST_CONTENT >> 30} GB")
    header = msgspec.json.decode(archive.read(_HEADER), type=_Header)
    if header.version > FORMAT_VERSION:
        raise _NewerFormatError(header.version)
    members = {name: archive.read(name) for name in archive.namelist()}
    if _hash(members) != header.checksum:
        raise ValueError("its checksum does not match")
    return members


def _hash(members: Mapping[str, bytes]) -> str:
    total = hashlib.sha256()
    for name in sorted(members.keys() - {_HEADER, _STEP}):
        total.update(name.encode() + hashlib.sha256(members[name]).digest())
    return total.hexdigest()


def _arrays(members: Mapping[str, bytes]) -> dict[str, Array]:
    return {
        name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(file), allow_pickle=False)
        for name, file in members.items()
        if name.endswith(".npy")
    }


def _narrowed(column: Array) -> Array:
    """`column` in the smallest type that loses nothing."""
    if column.dtype.kind == "i" and column.min(initial=0) >= 0:
        return column.astype(np.min_scalar_type(column.max(initial=0)))
    if column.dtype.kind == "f":
        with np.errstate(over="ignore"):
            single = column.astype(np.float32)
        return single if np.array_equal(single, column, equal_nan=True) else column
    return column
