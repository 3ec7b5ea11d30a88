"""From a user's options to a `Protocol`, and back."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import FloatArray
from ..errors import InputError, quote
from ..shapes import ShapeKind, shape_kind
from .protocols import STANDARDS, Protocol
from .protocols.base import ALL_SIZES, Band
from .protocols.coco import Coco

AreaRanges = Mapping[str, Sequence[float]] | Sequence[Sequence[float]]

MOST_LANES = 1024


def make_protocol(
    *,
    iou_type: str = "bbox",
    protocol: str = "coco",
    iou_thresholds: float | Sequence[float] | None = None,
    max_detections: int | Sequence[int] | None = None,
    area_ranges: AreaRanges | None = None,
    keypoint_sigmas: Sequence[float] | None = None,
) -> Protocol:
    """The standard protocol of that name, with the given options in place of its own."""
    if (protocol, shape_kind(iou_type).name) not in STANDARDS:
        known = ", ".join(name for name, shape in STANDARDS if shape == iou_type)
        raise InputError(
            f"There is no protocol {quote(protocol)} for iou_type {quote(iou_type)}. Use {known}."
        )
    rules, given = STANDARDS[protocol, iou_type], locals()
    for option in ("max_detections", "area_ranges", "keypoint_sigmas"):
        if given[option] is not None and option not in rules.options:
            raise InputError(
                f"The protocol {protocol!r} has no {option} for iou_type {iou_type!r}. "
                "Leave that option out."
            )
    if keypoint_sigmas is not None:
        rules = replace(rules, keypoint_sigmas=_checked_sigmas(keypoint_sigmas))
    if iou_thresholds is not None:
        rules = replace(rules, iou_thresholds=_checked_thresholds(iou_thresholds, "iou_thresholds"))
    if max_detections is not None:
        rules = replace(rules, max_detections=_checked_caps(max_detections, rules.max_detections))
    if area_ranges is not None:
        rules = replace(rules, bands=_checked_bands(area_ranges, rules.bands))
    if (lanes := len(rules.bands) * len(rules.iou_thresholds)) > MOST_LANES:
        raise InputError(
            f"iou_thresholds and area_ranges make {lanes:,} combinations; the limit is "
            f"{MOST_LANES:,}. Give fewer of either."
        )
    return rules


def applicable_options(options: Mapping[str, Any], shape: ShapeKind) -> dict[str, Any]:
    """Of options that are given once for all kinds of shape, those that apply to this one."""
    usual, *others = (each for each in STANDARDS.values() if each.shape == shape)
    # A plain list of ranges stands for COCO's usual bands.
    has_other_bands = usual.bands != Coco.bands and not isinstance(options["area_ranges"], Mapping)
    unfit = {
        "protocol": not others,
        "area_ranges": has_other_bands,
        "keypoint_sigmas": "keypoint_sigmas" not in usual.options,
    }
    return {name: value for name, value in options.items() if not unfit.get(name)}


def options_of(protocol: Protocol) -> dict[str, Any]:
    """The options from which `make_protocol` rebuilds `protocol`, as plain JSON values."""
    bands = {band.name: [band.low, band.high] for band in protocol.bands}
    return {
        "protocol": protocol.name,
        "iou_type": protocol.shape.name,
        "iou_thresholds": list(protocol.iou_thresholds),
        "max_detections": list(protocol.max_detections) or None,
        "area_ranges": bands if "area_ranges" in protocol.options else None,
        "keypoint_sigmas": list(protocol.keypoint_sigmas) or None,
    }


def differing_options(first: Protocol, second: Protocol) -> dict[str, tuple[Any, Any]]:
    """The options on which two protocols differ, with both values. 0.9 is 0.8999999999999999."""
    rounded = "iou_thresholds", "keypoint_sigmas"
    ours, theirs = (
        options_of(each) | {name: np.round(getattr(each, name), 6).tolist() for name in rounded}
        for each in (first, second)
    )
    return {name: (ours[name], theirs[name]) for name in ours if ours[name] != theirs[name]}


def checked_iou(given: float) -> float:
    iou, *others = _checked_thresholds(given, "iou")
    if others:
        raise _refusal("iou", given, "one number, such as 0.5")
    return iou


def _checked_thresholds(given: float | Sequence[float], option: str) -> tuple[float, ...]:
    expected = "numbers above 0 and up to 1, such as 0.5"
    values = _numbers(given, option, expected, lambda iou: 0 < iou <= 1)
    return tuple(np.unique(values).tolist())


def _checked_sigmas(given: Sequence[float]) -> tuple[float, ...]:
    expected = "one positive number for each keypoint"
    values = _numbers(given, "keypoint_sigmas", expected, lambda sigma: 1e-9 < sigma < 1e9)
    return tuple(values.tolist())


def _checked_caps(given: int | Sequence[int], usual: tuple[int, ...]) -> tuple[int, ...]:
    expected = "whole numbers from 1, such as 300 or (1, 10, 300)"
    values = _numbers(given, "max_detections", expected, lambda n: 1 <= n <= 1e15 and n % 1 == 0)
    caps = [int(cap) for cap in np.unique(values)]
    smaller = [cap for cap in usual[:-1] if cap < caps[0]] if len(values) == 1 else []
    return (*smaller, *caps)


def _checked_bands(given: AreaRanges, usual: tuple[Band, ...]) -> tuple[Band, ...]:
    expected = "names with a least and a greatest area, such as {'tiny': (0, 256)}"
    if isinstance(given, Mapping):
        ranges = dict(given)
    else:  # As pycocotools takes them, with or without the range of all sizes.
        rows = _numbers(given, "area_ranges", expected)
        if len(rows) not in (2 * len(usual), 2 * len(usual) - 2):
            raise _refusal("area_ranges", given, expected)
        names = [band.name for band in usual[-len(rows) // 2 :]]
        ranges = dict(zip(names, rows.reshape(-1, 2).tolist(), strict=True))

    bands = {ALL_SIZES: usual[0]}
    for name, limits in ranges.items():
        ends = _numbers(limits, "area_ranges", expected)
        if len(ends) != 2 or not 0 <= ends[0] <= ends[1]:
            raise _refusal("area_ranges", given, expected)
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", str(name)):
            raise _refusal("A name in area_ranges", name, "a letter, then letters, digits, - or _")
        bands[name] = Band(name, *ends.clip(max=np.finfo(float).max).tolist())
    return tuple(bands.values())


def _numbers(
    given: Any, option: str, expected: str, is_valid: Callable[[float], bool] | None = None
) -> FloatArray:
    try:
        values = np.array(given, np.float64).ravel()
    except (TypeError, ValueError, OverflowError):
        raise _refusal(option, given, expected) from None
    if not len(values) or (is_valid and not all(map(is_valid, values))):
        raise _refusal(option, given, expected)
    return values


def _refusal(option: str, given: object, expected: str) -> InputError:
    return InputError(f"{option} is {quote(given)}. Give {expected}.")
