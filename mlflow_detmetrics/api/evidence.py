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

from ..data.annotations import Annotations
from ..data.arrays import Array
from ..data.catalog import ClassInfo, ImageInfo
from ..data.file_names import without_location
from ..data.ids import Id, id_column
from ..data.instances import Instances
from ..data.predictions import Predictions, build_predictions
from ..data.pseudonyms import pseudonymous
from ..data.truth import Truth, build_truth
from ..engine.settings import make_protocol, options_of
from ..errors import InputError
from .result import Result

FORMAT_VERSION = 1
LARGEST_CONTENT = 16 << 30

_HEADER, _CONTENTS, _STEP = "header.json", "contents.json", "step.json"
_BOX_COLUMNS = "x", "y", "width", "height"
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


class _PredictionsContents(msgspec.Struct):
    truth_checksum: str
    truth_origin: str
    origin: str
    classes: list[ClassInfo]
    settings: dict[str, Any]
    notes: list[str]
    box_format: str = "xywh"


def pack_evidence(result: Result, *, for_ranking: bool = False) -> Evidence:
    """`for_ranking` leaves out what says which images these are and where they came from."""
    truth, predictions, iou_type = result.truth, result.predictions, result.protocol.iou_type
    # Classes without objects can come and go with the predictions, so they are listed with those.
    used, label = np.unique(truth.label, return_inverse=True)
    optional = {"difficult": truth.difficult, "ignore": truth.ignore}
    flags = {"crowd": truth.crowd} | {name: each for name, each in optional.items() if each.any()}
    images = pseudonymous(truth.images) if for_ranking else truth.images.public
    truth_file = _write(
        _TruthContents(images, [truth.classes.ids[at] for at in used]),
        _columns(truth, iou_type) | {"label": label, "area": truth.stated_area} | flags,
    )
    contents = _PredictionsContents(
        truth_checksum=checksum(truth_file),
        truth_origin="the truth" if for_ranking else without_location(truth.origin),
        origin="the predictions" if for_ranking else without_location(predictions.origin),
        classes=list(truth.classes),
        settings=options_of(result.protocol),
        notes=[] if for_ranking else [*truth.notes, *predictions.notes],
        box_format=predictions.box_format,
    )
    columns = _columns(predictions, iou_type) | {
        "label": predictions.label,
        "score": predictions.scores,
    }
    return Evidence(truth_file, _write(contents, columns))


def with_step(predictions_file: bytes, step: int) -> bytes:
    """The file with its step added, which may not be known until it is delivered."""
    file = io.BytesIO(predictions_file)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(zipfile.ZipInfo(_STEP), str(step))
    return file.getvalue()


def checksum(file: bytes) -> str:
    """The checksum that an evidence file states."""
    return msgspec.json.decode(
        zipfile.ZipFile(io.BytesIO(file)).read(_HEADER), type=_Header
    ).checksum


def unpack_evidence(evidence: Evidence, origin: str) -> tuple[Result, int]:
    """The result again, and its step. `origin` names the evidence in messages."""
    try:
        truth_members, members = _read(evidence.truth), _read(evidence.predictions)
        contents = msgspec.json.decode(members[_CONTENTS], type=_PredictionsContents)
        if contents.truth_checksum != checksum(evidence.truth):
            raise ValueError("its predictions belong to another truth")
        truth = _truth(truth_members, contents)
        result = Result(
            truth, _predictions(members, contents, truth), make_protocol(**contents.settings)
        )
        return result, int(members[_STEP])
    except _NewerFormatError as error:
        raise InputError(
            f"{origin} has format version {error}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade mlflow-detmetrics."
        ) from None
    except _DAMAGE as error:
        raise InputError(f"{origin} is damaged ({error}). Log that evaluation again.") from error


class _NewerFormatError(Exception):
    pass


def _columns(instances: Instances, iou_type: str) -> dict[str, Array]:
    columns = {"rows_per_image": np.diff(instances.image_offsets)}
    columns |= zip(_BOX_COLUMNS, instances.boxes, strict=True)
    if iou_type == "segm":
        masks = instances.require_masks()
        columns["mask_text"] = np.frombuffer(b" ".join(masks.counts.tolist()), np.uint8)
        columns["mask_size"] = masks.size.T
    if iou_type == "keypoints":
        poses = instances.require_poses()
        columns |= {"keypoints": poses.points, "posed": ~poses.blank}
    return columns


def _optional_columns(members: Mapping[str, bytes]) -> dict[str, Any]:
    fields = {name: name for name in ("difficult", "ignore", "keypoints")}
    fields["keypoint_counts"] = "posed"
    columns: dict[str, Any] = {
        field: _array(members, name) for field, name in fields.items() if f"{name}.npy" in members
    }
    if "mask_text.npy" in members:
        texts, sizes = _array(members, "mask_text").tobytes().split(), _array(members, "mask_size")
        masks = zip(texts, sizes.tolist(), strict=True)
        columns["masks"] = np.array(
            [{"counts": text, "size": size} for text, size in masks], object
        )
    return columns


def _annotations(
    members: Mapping[str, bytes], images: list[Id], classes: list[Id], **fields: Any
) -> Annotations:
    rows_per_image, label = _array(members, "rows_per_image"), _array(members, "label")
    boxes = np.column_stack([_array(members, name) for name in _BOX_COLUMNS])
    fields |= _optional_columns(members)
    columns = [value for value in fields.values() if isinstance(value, np.ndarray)]
    if {len(label), len(boxes), *map(len, columns)} != {rows_per_image.sum()}:
        raise ValueError("its columns differ in length")
    return Annotations(
        image_ids=id_column(images, np.arange(len(images)).repeat(rows_per_image)),
        class_ids=id_column(classes, label),
        boxes=boxes,
        **fields,
    )


def _truth(members: Mapping[str, bytes], contents: _PredictionsContents) -> Truth:
    listed = msgspec.json.decode(members[_CONTENTS], type=_TruthContents)
    annotations = _annotations(
        members,
        [image.id for image in listed.images],
        listed.class_ids,
        origin=contents.truth_origin,
        areas=_array(members, "area").astype(np.float64),
        crowd=_array(members, "crowd"),
    )
    return build_truth(replace(annotations, images=listed.images, classes=contents.classes))


def _predictions(
    members: Mapping[str, bytes], contents: _PredictionsContents, truth: Truth
) -> Predictions:
    ids = list(truth.images.ids), list(truth.classes.ids)
    annotations = _annotations(
        members, *ids, origin=contents.origin, scores=_array(members, "score")
    )
    predictions = build_predictions(annotations, truth)
    return replace(predictions, notes=tuple(contents.notes), box_format=contents.box_format)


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


def _array(members: Mapping[str, bytes], name: str) -> Array:
    return np.lib.format.read_array(io.BytesIO(members[f"{name}.npy"]), allow_pickle=False)


def _narrowed(column: Array) -> Array:
    """`column` in the smallest type that loses nothing."""
    if column.dtype.kind == "i" and column.min(initial=0) >= 0:
        return column.astype(np.min_scalar_type(column.max(initial=0)))
    if column.dtype.kind == "f":
        with np.errstate(over="ignore"):
            single = column.astype(np.float32)
        return single if np.array_equal(single, column, equal_nan=True) else column
    return column
