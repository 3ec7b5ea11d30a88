"""Chooses what a model's owner should hear first, and says what to do about it."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..analysis.comparison.bootstrap import FEWEST_IMAGES
from ..analysis.error_breakdown import foreground_map
from ..errors import counted
from .error_guide import ERROR_KINDS, commonest_classes, costliest
from .review import Review

_FEWEST_OBJECTS = 5  # With fewer, a class's AP is mostly chance.
_FEWEST_SURE_DETECTIONS = 20
_WEAK = 0.75  # Of the mAP that it is compared with.
_SLIGHT_GAIN = 0.005
_HIGH_RATE = 0.9
_NOTABLE_GAP = 0.1
_SMALL_SET = 200


class Advice(NamedTuple):
    """A finding, what to do about it, and the topic under which its numbers are."""

    topic: str
    finding: str
    action: str


def advise(review: Review) -> list[Advice]:
    """The findings, the most pressing first."""
    if not review.point.sweep.objects:
        action = "Check that the truth is the right file, and that it has annotations."
        return [Advice("summary", "The truth has no objects to find, so mAP is undefined.", action)]
    if not len(review.point.sweep.scores):
        action = "Keep detections down to a score of about 0.001, and check the predictions' ids."
        return [Advice("summary", "No detection counts, so every object is missed.", action)]
    advisers = _errors, _sizes, _classes, _slices, _confusion, _threshold, _calibration, _sample
    return [advice for adviser in advisers for advice in adviser(review)]


def _errors(review: Review) -> Iterator[Advice]:
    overlap, ranked = review.result.protocol.shape.overlap_name, costliest(review.errors)
    if review.errors["missed"].gain is None:
        yield Advice("errors", "Every object is missed.", _without_a_culprit(review))
        return
    least = max(_SLIGHT_GAIN, (ranked[0][1].gain or 0) / 2)
    notable = [(kind, error) for kind, error in ranked[:2] if (error.gain or 0) >= least]
    ranks = "The costliest error is", "The next costliest is"
    for rank, (kind, error) in zip(ranks, notable, strict=False):
        name, meaning, remedy = ERROR_KINDS[kind]
        gain = f"a fix would add {error.gain:.3f} to mAP at {overlap} 0.5"
        classes = _listed(commonest_classes(error))
        cases = f"That is {counted(error.count, 'case')} of {meaning}, led by {classes}."
        yield Advice("errors", f"{rank} {name.lower()}: {gain}.", f"{cases} {remedy}")
    if not notable:
        finding = f"No single kind of error costs {_SLIGHT_GAIN} of mAP at {overlap} 0.5."
        yield Advice("errors", finding, _without_a_culprit(review))


def _without_a_culprit(review: Review) -> str:
    if (foreground_map(review.result) or 0) < 0.5:
        return "The detections have little to do with the truth. Check the set-up, or train longer."
    return "Any further gain lies in a tighter fit, or in harder test images."


def _sizes(review: Review) -> Iterator[Advice]:
    bands = {band.name: (band.low, band.high) for band in review.result.protocol.bands[1:]}
    values = {name: review.result.summary.get(f"mAP_{name}") for name in bands}
    if gap := _gap({name: value for name, value in values.items() if value is not None}):
        weak, strong = gap
        finding = (
            f"{weak.capitalize()} objects are the weak size: mAP {values[weak]:.3f}, against "
            f"{values[strong]:.3f} for {strong} ones."
        )
        action = (
            "Raise the input resolution, or cut the images into tiles."
            if bands[weak] < bands[strong]
            else "Add training examples of that size, or widen the scale augmentation."
        )
        yield Advice("summary", finding, action)


def _classes(review: Review) -> Iterator[Advice]:
    rows, bar = review.result.per_class, _WEAK * (review.result.summary["mAP"] or 0)
    judged = [name for name, row in rows.items() if row["objects"] >= _FEWEST_OBJECTS]
    weak = sorted((n for n in judged if rows[n]["AP"] < bar), key=lambda name: rows[name]["AP"])
    if weak:
        shown = {name: rows[name] for name in weak[:3]}
        details = (
            f"{name} has AP {row['AP']:.3f} on {row['objects']:,} objects"
            for name, row in shown.items()
        )
        subject = "are" if len(shown) > 1 else "is"
        action = "Review the labels, then add training examples."
        finding = f"Of the classes with {_FEWEST_OBJECTS} objects or more, the weakest {subject} "
        finding += f"{_listed(shown)}."
        mean = f"Against a mean of {review.result.summary['mAP']:.3f}, {_listed(details)}."
        yield Advice("classes", finding, f"{mean} {action}")


def _slices(review: Review) -> Iterator[Advice]:
    for field, group in groupby(review.slices, lambda each: each.field):
        values = {
            "missing" if each.value is None else str(each.value): mean_ap
            for each in group
            if each.images >= FEWEST_IMAGES and (mean_ap := each.summary["mAP"]) is not None
        }
        if gap := _gap(values):
            weak, strong = gap
            finding = (
                f"Where {field} is {weak}, mAP is {values[weak]:.3f}, against "
                f"{values[strong]:.3f} where it is {strong}."
            )
            yield Advice("slices", finding, "Add such images to the training set.")


def _confusion(review: Review) -> Iterator[Advice]:
    for pair in review.confusions[:1]:
        if pair.objects >= _FEWEST_OBJECTS and pair.share >= _NOTABLE_GAP:
            finding = f"{pair.share:.0%} of {pair.truth} objects are taken for {pair.predicted}."
            action = "Check that the labels tell the two apart, or merge the classes."
            yield Advice("confusions", finding, action)


def _threshold(review: Review) -> Iterator[Advice]:
    point, stops = review.point, review.stops
    best = point.sweep.best_threshold(beta=1)
    if stops is None or best is None or not len(point.sweep.hit_scores):
        return
    rates = f"finds {point.recall:.0%} of the objects"
    if point.precision is not None:
        rates += f", and {point.precision:.0%} of its detections are right"
    if point.score_threshold == best:
        finding = f"Deploy with a score threshold of {point.short_threshold}."
        action = f"There the model {rates}: the best F1 on this data ({point.f_score:.3f})."
    else:
        finding = f"At your score threshold of {point.score_threshold}, the model {rates}."
        action = f"The best F1 on this data is at {point.sweep.shortened(best)}."
    for name, other, at in (
        ("precision", "recall", np.flatnonzero(stops.precision >= _HIGH_RATE)[:1]),
        ("recall", "precision", np.flatnonzero(stops.recall >= _HIGH_RATE)[-1:]),
    ):
        if len(at) and (getattr(point, name) or 0) < _HIGH_RATE:
            action += (
                f" For {_HIGH_RATE:.0%} {name}, use {stops.scores[at[0]]}, where {other} is "
                f"{getattr(stops, other)[at[0]]:.0%}."
            )
    yield Advice("threshold", finding, action)


def _calibration(review: Review) -> Iterator[Advice]:
    """Judged on scores from 0.5 up: the mass of very low ones would hide any gap."""
    if (bins := review.calibration) is None:
        return
    sure = (bins.edges[:-1] >= 0.5) & (bins.detections > 0)
    if bins.detections[sure].sum() < _FEWEST_SURE_DETECTIONS:
        return
    promised, right = (
        np.average(column[sure], weights=bins.detections[sure])
        for column in (bins.mean_score, bins.precision)
    )
    facts = f"Detections from 0.5 up score {promised:.2f} on average, and {right:.0%} are right."
    if abs(promised - right) < _NOTABLE_GAP:
        finding = "High scores are, on average, about as sure as they say."
        yield Advice("calibration", finding, facts)
    else:
        finding = f"The scores are {'over' if promised > right else 'under'}confident."
        action = "Rescale them, as with isotonic regression, before using them as probabilities."
        yield Advice("calibration", finding, f"{facts} {action}")


def _sample(review: Review) -> Iterator[Advice]:
    objects = [row["objects"] for row in review.result.per_class.values() if row["objects"]]
    rare, images = sum(n < _FEWEST_OBJECTS for n in objects), len(review.result.truth.images)
    if images < _SMALL_SET and rare > len(objects) / 4:
        finding = f"With {counted(images, 'image')}, these numbers are rough."
        action = (
            f"Classes with fewer than {_FEWEST_OBJECTS} objects make up {rare:,} of the "
            f"{len(objects):,} in the mean. Label more images before trusting small differences."
        )
        yield Advice("classes", finding, action)


def _gap(values: dict[str, float]) -> tuple[str, str] | None:
    """The weakest and the strongest, if they are far apart."""
    ranked = sorted(values, key=values.__getitem__)
    is_wide = ranked and values[ranked[0]] < _WEAK * values[ranked[-1]] - _SLIGHT_GAIN
    return (ranked[0], ranked[-1]) if is_wide else None


def _listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last
