"""A gate: what a model must reach to be registered."""

import difflib
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from math import inf
from numbers import Real
from typing import Any, NamedTuple

from ..analysis.froc import FIGURES, froc
from ..analysis.operating_point import check_score_threshold, point_at_lowest_iou
from ..analysis.slices import images_by_value, slices
from ..arguments import check_number, checks_arguments
from ..data import Id, Images
from ..data.file_names import composed
from ..engine.options import make_protocol
from ..engine.protocols import CLASS_STATISTICS, Protocol
from ..errors import InputError, hint, quote
from ..scoring.result import Result

LATENCY, MISS_RATE = "latency_ms", "log_average_miss_rate"
ROUNDING = 1e-12  # A mean that is 0.4 on paper can come out a hair below.

_RATES = {"precision": "precision", "recall": "recall", "f1": "f_score"}
_CLASS_KEYS = [statistic.key for statistic in CLASS_STATISTICS]
_USUAL_KEYS = [statistic.key for statistic in make_protocol().statistics]
_OTHER_KEY = re.compile(r"mAR(_\d+)?|mA[PR]_[A-Za-z][\w-]*")
_SLICED_KEY = re.compile(r"(mA[PR][\w-]*)\[([^=]+)=(.*)\]", re.DOTALL)
_ALIAS = re.compile(r"(?!(latest|v\d+)$)[\w-]{1,200}", re.IGNORECASE)


class Check(NamedTuple):
    """The outcome of one rule, and a sentence that gives the reason."""

    passed: bool
    reason: str


class Holder(NamedTuple):
    """The model version that has the alias, with its result or else why that is of no use."""

    version: str
    result: Result | None
    obstacle: str | None = None


@checks_arguments
@dataclass(frozen=True)
class Gate:
    """The rules for registering a model under `name`, for `register` or `autolog`.

    Attributes:
        at_least: The least value for each key: a summary key (`mAP`), a class's value
            (`AP/person`), or `precision`, `recall`, `f1` or `sensitivity`, pooled or of a class. A
            summary key can be read on the images with one value of a field: `mAP[weather=night]`.
        at_most: The greatest value for such keys, for `log_average_miss_rate`, or for
            `latency_ms`, as `evaluate_model` has measured it.
        min_images: The evaluation must have this many images.
        alias: Moves to a model that passes, if that beats the version that has the alias now.
        prefix: The whole prefix of the evaluation to judge, such as `val/segm` for masks.
        rank_by: The key by which that current version is to be beaten.
        score_threshold: At which precision, recall and f1 are read, and the served model's default.
        fingerprint: The truth must have this one.
        max_class_drop: No class's AP may be lower than the current version's by more than this.
        significant: The alias moves only if the 95% interval of the gain lies above zero.
        tolerance: The alias also moves to a model that is at most this much worse, such as an
            export. With `significant`, the whole interval must be within it.
        replace_incomparable: A current version that cannot be compared is replaced anyway.
        options: For the rules of other plugins. One that no rule reads fails the gate.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> gate = dm.Gate("detector", at_least={"mAP": 0.4, "AP/person": 0.5}, alias="champion")
    """

    name: str
    _: KW_ONLY
    at_least: Mapping[str, float] = field(default_factory=dict)
    at_most: Mapping[str, float] = field(default_factory=dict)
    min_images: int | None = None
    alias: str | None = None
    prefix: str = "val"
    rank_by: str = "mAP"
    score_threshold: float | None = None
    fingerprint: str | None = None
    max_class_drop: float | None = None
    significant: bool = False
    tolerance: float | None = None
    replace_incomparable: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.name.strip() or {*"/:"} & {*self.name}:
            raise InputError(f"The model's name is {quote(self.name)}. Give one without / or :.")
        if not isinstance(self.options, Mapping):
            raise InputError("The gate's options must be a dict.")
        self._check_alias()
        check_score_threshold(self.score_threshold)
        self._check_limits()

    def check_keys(
        self,
        protocol: Protocol | None = None,
        classes: Collection[str] | None = None,
        images: Images | None = None,
    ) -> None:
        """Refuse a misspelt key, as far as can be told from what is known so far."""
        for key in (*self.at_least, self.rank_by):
            if key == LATENCY or str(key).partition("/")[0] == MISS_RATE:
                raise InputError(f"{key} can only be a key of at_most, since less is better.")
        for key in (*self.at_least, *(key for key in self.at_most if key != LATENCY), self.rank_by):
            if key != self.rank_by and (sliced := _SLICED_KEY.fullmatch(str(key))):
                if images is not None:
                    _require(sliced[3], _ids_by_spelling(images, sliced[2]), key)
                key = sliced[1]
            measure, of_class, name = str(key).partition("/")
            if measure in _RATES and self.score_threshold is None:
                raise InputError(f"{key} depends on a score threshold. Give score_threshold too.")
            if of_class:
                _require(measure, [*_CLASS_KEYS, *_RATES, *FIGURES], key)
                if classes is not None:
                    _require(composed(name), list(map(composed, classes)), key)
            elif protocol is not None:
                _require(key, [*(each.key for each in protocol.statistics), *_RATES, *FIGURES], key)
            elif not _OTHER_KEY.fullmatch(str(key)) or _is_near_miss(key):
                _require(key, [*_USUAL_KEYS, *_RATES, *FIGURES, LATENCY], key)

    def read(self, result: Result, keys: Collection[str]) -> dict[str, float | None]:
        """The value of each key in `result`, None where it is undefined."""
        values: dict[str, float | None] = {}
        point, curve, overall = None, None, result.summary | {LATENCY: result.latency_ms}
        for key in keys:
            if sliced := _SLICED_KEY.fullmatch(key):
                ids = _ids_by_spelling(result.truth.images, sliced[2]).get(sliced[3], [])
                values[key] = slices(result, {key: ids})[key].get(sliced[1])
                continue
            measure, of_class, name = composed(key).partition("/")
            if measure in FIGURES:
                curve = curve or froc(result, iou=result.protocol.iou_thresholds[0])
                values[key] = getattr(
                    curve.per_class.get(name) if of_class else curve, measure, None
                )
                continue
            if measure not in _RATES:
                row = result.per_class.get(name, {}) if of_class else overall
                values[key] = row.get(measure)
                continue
            point = point or point_at_lowest_iou(result, self.score_threshold)
            rates = point.per_class.get(name, {}) if of_class else vars(point)
            values[key] = rates.get(_RATES[measure])
        return values

    def _check_limits(self) -> None:
        for name, example in (("at_least", "'mAP': 0.4"), ("at_most", f"'{LATENCY}': 30")):
            if not isinstance(given := getattr(self, name), Mapping):
                raise InputError(f"{name} is {quote(given)}. Give a dict: {{{example}}}.")
        margins = {"max_class_drop": self.max_class_drop or 0, "tolerance": self.tolerance or 0}
        limits = *self.at_least.items(), *self.at_most.items(), *margins.items()
        self.check_keys()
        for key, limit in limits:
            if not (
                isinstance(limit, Real) and 0 <= float(limit) <= (inf if key == LATENCY else 1)
            ):
                span = "of milliseconds" if key == LATENCY else "from 0 to 1"
                raise InputError(f"{key} is {quote(limit)} in the gate. Give a number {span}.")
        if self.min_images is not None:
            check_number("min_images", self.min_images, 0)

    def _check_alias(self) -> None:
        if self.alias is None:
            if self.significant or (self.max_class_drop, self.tolerance) != (None, None):
                raise InputError(
                    "max_class_drop, significant and tolerance need an alias, to find the current "
                    "version."
                )
        elif not _ALIAS.fullmatch(self.alias):
            raise InputError(
                f"alias is {quote(self.alias)}. MLflow takes letters, digits, - and _, and "
                "reserves 'latest' and names such as 'v1'."
            )
        if self.significant and not re.match("mA[PR]|AP/", self.rank_by):
            raise InputError("With significant=True, rank_by must be a summary key or AP/<class>.")


def _ids_by_spelling(images: Images, field: str) -> dict[str, list[Id]]:
    """A key spells a value as JSON does, without quotes, so `3` stands for both 3 and "3"."""
    ids: dict[str, list[Id]] = {}
    for value, members in images_by_value(images, field).items():
        spelling = value if isinstance(value, str) else json.dumps(value)
        ids.setdefault(spelling, []).extend(images.ids[at] for at in members)
    return ids


def _is_near_miss(key: str) -> bool:
    """Custom size bands can have any name, so only a likeness to a usual one shows a slip."""
    bands = ["small", "medium", "large"]
    return bool(difflib.get_close_matches(key[4:].lower(), bands, cutoff=0.8))


def _require(word: object, known: Collection[str], key: object) -> None:
    if word not in known:
        if re.search(r"\[.+=.*\]$", str(word)):
            raise InputError(
                f"{quote(key)}: only a summary key in at_least or at_most can have a slice."
            )
        raise InputError(f"The gate's key {quote(key)} is unknown. {hint(word, known)}")
