"""Notices the usual mistakes in setting up an evaluation, and names the cure."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import FloatArray
from ..data import Predictions, Truth
from ..data.boxes import BOX_FORMATS, are_fractions, from_xywh, to_xywh
from ..data.instances import Deferred
from ..engine.pairing import Pairs
from ..engine.scene import Scene
from ..errors import counted
from ..inputs.joining.numbering import better_numbering
from ..inputs.joining.sample import located_objects, may_be_chance, sample_of

if TYPE_CHECKING:
    from .result import Result

_SUSPECT_MAP = 0.3
_HIGH_CUT, _FEWEST_SCORES = 0.2, 50
_FEWEST_LOCATED = 3


def setup_notes(result: "Result") -> list[str]:
    """Only a poor result pays for trying other readings."""
    notes = [_oversized_areas(result.truth), _high_cut(result)]
    scores_the_box = result.protocol.shape.scores_the_box
    if scores_the_box and (result.truth.format == "voc" or result.protocol.inclusive_corners):
        notes.append(_one_pixel_off(*sample_of(result.predictions, result.truth)))
    mean_ap = result.pr_curves.mean_average_precision(0)
    if mean_ap is not None and mean_ap < _SUSPECT_MAP and len(result.predictions):
        sample = sample_of(result.predictions, result.truth)
        notes.append(_better_boxes(*sample) if scores_the_box else _better_shapes(*sample, result))
        shifted = better_numbering(result.predictions, result.truth)
        mapped = "If a class_map or names have set these ids, correct those instead."
        notes.append(shifted and f"{shifted[0].upper()}{shifted[1:]} {mapped}")
    return [note for note in notes if note]


def _oversized_areas(truth: Truth) -> str | None:
    oversized = int((truth.stated_area > 2 * (truth.boxes[2] + 1) * (truth.boxes[3] + 1)).sum())
    if not oversized:
        return None
    return (
        f"The `area` of {counted(oversized, 'object')} is over twice its box's, which puts it in "
        "the wrong size band. If the images were resized, scale `area` too, or leave it out."
    )


def _high_cut(result: "Result") -> str | None:
    scores = result.predictions.scores
    if len(scores) < _FEWEST_SCORES or not _HIGH_CUT <= scores.min() < scores.max() <= 1:
        return None
    hit, _ = result.matched.matches.outcomes(0)
    if hit[0].sum() == result.scene.wanted[0].sum():  # No object was lost to a cut.
        return None
    return (
        f"The lowest score is {scores.min():.3g}, so the predictions seem to be cut at a score "
        "threshold, which lowers mAP. For scoring, keep them down to about 0.001."
    )


def _one_pixel_off(predictions: Predictions, truth: Truth) -> str | None:
    """VOC counts pixels from 1. Some loaders take 1 off both corners, and some off the first."""
    located = located_objects(predictions, truth)
    if len(located.iou) < _FEWEST_LOCATED:
        return None
    sides = predictions.boxes[:, located.detection], truth.boxes[:, located.object]
    errors = from_xywh(sides[0], "xyxy") - from_xywh(sides[1], "xyxy")
    shifts = np.repeat([_shift(errors[:, :2].ravel()), _shift(errors[:, 2:].ravel())], 2)
    if not shifts.any():
        return None
    return (
        "The predicted corners seem to be one pixel off the truth's, which are read as given. "
        f"Add {(-shifts).tolist()} to the predictions' xmin, ymin, xmax and ymax."
    )


def _shift(errors: FloatArray) -> int:
    """1 or -1 if that is the median error, and clearly not by chance; else 0."""
    median = float(np.median(errors))
    # That of a median is 1.25 deviations over the root of n, and a deviation is 1.48 MADs.
    standard_error = 1.86 * np.median(np.abs(errors - median)) / len(errors) ** 0.5
    is_one = abs(abs(median) - 1) < 0.35 and abs(median) > 4 * standard_error
    return round(median) if is_one else 0


def _better_boxes(predictions: Predictions, truth: Truth) -> str | None:
    """Another reading of the four numbers, if it fits far more objects."""

    def located(boxes: FloatArray) -> Pairs:
        return located_objects(replace(predictions, boxes=boxes), truth)

    tried = [
        (_close_fits(pairs), len(pairs.iou), meaning, cure)
        for boxes, meaning, cure in _readings(predictions, truth)
        if not may_be_chance(pairs := located(boxes))
    ]
    close_fits, found, meaning, cure = max(tried, default=(0, 0, "", ""))
    as_given = located(predictions.boxes)
    # Sizes read as corners invert most boxes, whose numbers an Evaluator's repair has erased.
    intact = predictions.boxes.any(axis=0).sum() / max(len(predictions), 1)
    if close_fits <= 2 * _close_fits(as_given) or found <= intact * len(truth) / 4:
        return _unsized_fractions(predictions, truth)
    return (
        f"The predicted boxes seem to be {meaning}. Read that way, they locate {found:,} of "
        f"{len(truth):,} sampled objects; as given, {len(as_given.iou):,}. {cure}."
    )


def _better_shapes(predictions: Predictions, truth: Truth, result: "Result") -> str | None:
    shape = result.protocol.shape

    def located(column: Any) -> int:
        found = replace(predictions, shapes={shape.key: Deferred(lambda: column)})
        return len(np.unique(Scene(truth, found, result.protocol).candidates.object))

    if not shape.is_raster and _are_fractions(predictions) and not are_fractions(truth.boxes / 10):
        return (
            f"The predicted {shape.plural} seem to be normalised to 0 to 1. Scale them to pixels."
        )
    for column, note in shape.misreadings(predictions):
        if located(column) > max(
            2 * located(shape.of(predictions)), len(truth) / 4, _FEWEST_LOCATED
        ):
            return note
    return None


def _close_fits(located: Pairs) -> int:
    """Near the origin, a wrong reading still overlaps its object by half."""
    return int((located.iou >= 0.75).sum())


def _readings(predictions: Predictions, truth: Truth) -> Iterator[tuple[FloatArray, str, str]]:
    numbers = from_xywh(predictions.boxes, predictions.box_format)
    sizes = np.array([(image.width, image.height) * 2 for image in truth.images])
    for name, meaning in BOX_FORMATS.items():
        option = (
            f"box_format='{name}' (--box-format {name}) or, if an Evaluator's targets are in "
            f"another format, convert them to {predictions.box_format}"
        )
        boxes = to_xywh(numbers, name)
        boxes[2:] = boxes[2:].clip(min=0)
        yield boxes, meaning, f"Pass {option}"
        if _are_fractions(predictions):
            cure = "Multiply them by the image's width and height"
            cure += "" if name == predictions.box_format else f", and pass {option}"
            yield boxes * sizes.T[:, predictions.image], f"{meaning}, normalised to 0 to 1", cure


def _unsized_fractions(predictions: Predictions, truth: Truth) -> str | None:
    """Without image sizes, that reading cannot be tried, but the numbers speak for themselves."""
    is_unsized = not any(image.width for image in truth.images)
    if is_unsized and _are_fractions(predictions) and not are_fractions(truth.boxes / 10):
        return "The predicted boxes seem to be normalised to 0 to 1. Scale them to pixels."
    return None


def _are_fractions(predictions: Predictions) -> bool:
    return bool(predictions.boxes.any()) and are_fractions(predictions.boxes.clip(min=0))
