"""Names in a run: metric keys, tags and artifact paths, valid in any store, on any system."""

import hashlib
import re
import sys
import unicodedata
from collections.abc import Sequence
from typing import Any

from ..engine.protocol import Protocol
from ..engine.settings import differing_options, make_protocol
from ..errors import InputError, quote

_VALID_PART = re.compile(r"(?!.*\.\.)[\w-]([\w .-]{0,98}[\w-])?")
_DEVICE_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)
_LONGEST_PREFIX = 60
LONGEST_KEY = 250


def key_part(name: str) -> str:
    """`name` if MLflow takes it; else what it takes of it, and a hash that keeps it distinct.

    The outcome depends on the name alone, so a class has the same key in every run.
    """
    if _VALID_PART.fullmatch(name):
        return name
    words = re.findall(r"[\w-]+", unicodedata.normalize("NFC", name))
    return f"{'_'.join(words)[:80]}_{digest(name)}"


def metric_key(prefix: str, name: str | Sequence[str]) -> str:
    """`val/AP/person`, from `"AP/person"` or `("AP", "person")`."""
    parts = name.split("/") if isinstance(name, str) else name
    return "/".join([prefix, *map(key_part, parts)])


def evaluation_keys(prefix: str) -> tuple[str, str]:
    """Every evaluation adds a point to one of these two, so together they list a run's steps."""
    return f"{prefix}/mAP", f"{prefix}/mAP_undefined"


def tag_key(prefix: str, name: str) -> str:
    """`detmetrics.val.segm.settings`."""
    return f"detmetrics.{prefix.replace('/', '.')}.{name}"


def root_name(prefix: str, name: str) -> str:
    """`val_segm_pr_curves`: for the artifact root, the only place that runs are compared from."""
    return f"{prefix.replace('/', '_')}_{key_part(name)}"


def json_name(name: str) -> str:
    """`per_class.json`. Windows takes `aux.json` for a device, so that is `_aux.json`."""
    part = key_part(name)
    return f"_{part}.json" if _DEVICE_ON_WINDOWS.fullmatch(part) else f"{part}.json"


def folder(prefix: str) -> str:
    """Where an evaluation's tables, notes and evidence are."""
    return f"detmetrics/{prefix}"


def evidence_folder(prefix: str) -> str:
    return f"{folder(prefix)}/evidence"


def evidence_tag(prefix: str, slot: str) -> str:
    return tag_key(prefix, f"evidence.{slot}")


def check_prefix(prefix: Any) -> None:
    fits = isinstance(prefix, str) and len(prefix) <= _LONGEST_PREFIX
    if not (fits and all(map(_VALID_PART.fullmatch, prefix.split("/")))):
        raise InputError(
            f"prefix is {quote(prefix)}. Give a name such as 'val' or 'test/night': up to "
            f"{_LONGEST_PREFIX} letters, digits, - and _, with / between its parts."
        )
    if sys.platform == "win32" and any(map(_DEVICE_ON_WINDOWS.fullmatch, prefix.split("/"))):
        raise InputError(f"prefix is {quote(prefix)}, which cannot name a folder on Windows.")


def full_prefix(split: str, protocol: Protocol) -> str:
    """The split, then whatever differs from COCO boxes, so that one key has one meaning."""
    standard = make_protocol(protocol=protocol.name, iou_type=protocol.iou_type)
    changed = differing_options(protocol, standard)
    parts = [name for name in (protocol.iou_type, protocol.name) if name not in ("bbox", "coco")]
    if "iou_thresholds" in changed:
        parts.append(_listed("iou", [f"{100 * value:g}" for value in protocol.iou_thresholds]))
    if "max_detections" in changed:
        caps = protocol.max_detections
        caps = caps[-1:] if caps[:-1] == standard.max_detections[:-1] else caps
        parts.append(_listed("max_detections", list(map(str, caps))))
    if "area_ranges" in changed:
        parts.append(f"area_ranges_{digest(repr(protocol.bands))}")
    ending = "".join(f"/{part}" for part in parts)
    return split.removesuffix(ending) + ending


def digest(text: str, length: int = 8) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:length]


def _listed(option: str, values: list[str]) -> str:
    if len(values) > 3:
        values = [values[0], "to", values[-1], digest(" ".join(values), 4)]
    return "_".join([option, *values])
