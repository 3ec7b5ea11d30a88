"""Names in a run: metric keys, tags and artifact paths, valid in any store, on any system."""

import hashlib
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence

from ..data.file_names import without_location
from ..engine.options import differing_options, make_protocol
from ..engine.protocols import Protocol
from ..errors import InputError, quote

_VALID_PART = re.compile(r"(?!.*\.\.)[\w-]([\w .-]{0,98}[\w-])?")
_DEVICE_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)
_LONGEST_PREFIX = 60
LONGEST_KEY = 230  # MLflow takes 250, and a key that collides with another gains a hash.
LONGEST_TAG = 1000  # On Azure ML and in Unity Catalog.
# Every evaluation adds a point to one of these two, so together they list a run's steps.
EVALUATION_KEYS = "mAP", "mAP_undefined"
ASIDE = "detmetrics"  # Leads our metric keys in a run where the framework has one of them.
_ALIKE_IN_MYSQL = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h"}
    | {chr(hiragana + 0x60): chr(hiragana) for hiragana in range(0x3041, 0x3097)}
)


def key_part(name: str) -> str:
    """`name` if MLflow takes it; else what it takes of it, and a hash that keeps it distinct.

    The outcome depends on the name alone, so a class has the same key in every run.
    """
    if _VALID_PART.fullmatch(name):
        return name
    words = re.findall(r"[\w-]+", unicodedata.normalize("NFC", name))
    return f"{'_'.join(words)[:80]}_{digest(name)}"


def metric_name(name: str | Sequence[str]) -> str:
    """What follows the prefix in a key: `AP/person`, from that or from `("AP", "person")`."""
    return "/".join(map(key_part, name.split("/") if isinstance(name, str) else name))


def folded(key: str) -> str:
    """One spelling for keys that MySQL takes for the same: it ignores case and accents."""
    letters = unicodedata.normalize("NFKD", key).casefold().translate(_ALIKE_IN_MYSQL)
    return "".join(each for each in letters if not unicodedata.combining(each))


def distinct_keys(wanted: Iterable[str], taken: Iterable[str]) -> dict[str, str]:
    """A key for each wanted one: itself, unless an earlier one is too like it."""
    taken = set(taken)
    owners = {folded(key): key for key in taken}
    given = {}
    for key in wanted:
        is_free = key in taken or owners.setdefault(folded(key), key) == key
        given[key] = key if is_free else f"{key}_{digest(key.rpartition('/')[2])}"
    return given


def tag_key(prefix: str, name: str) -> str:
    """`detmetrics.val.segm.settings`."""
    return f"detmetrics.{prefix.replace('/', '.')}.{name}"


def origin_tag(origin: str) -> str:
    """A file's name need not be valid Unicode, and a plugin may give a whole path."""
    return without_location(origin).encode(errors="replace").decode()[:250] or "unnamed"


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


def evidence_tag(prefix: str, role: str) -> str:
    return tag_key(prefix, f"evidence.{role}")


def check_prefix(prefix: str) -> None:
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
    standard = make_protocol(protocol=protocol.name, iou_type=protocol.shape.name)
    changed = differing_options(protocol, standard)
    unusual = differing_options(standard, make_protocol())
    parts = [unusual[option][0] for option in ("iou_type", "protocol") if option in unusual]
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
