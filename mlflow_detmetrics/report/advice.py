"""Chooses what a model's owner should hear first, and says what to do about it."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
from markupsafe import Markup

from ..analysis.calibration import Calibration
from ..analysis.comparison.bootstrap import FEWEST_IMAGES
from ..analysis.confusion import confusions
from ..analysis.error_breakdown import foreground_map
from ..arrays import BoolArray
from ..errors import counted
from .error_guide import ERROR_KINDS, costliest, where_a_fix_pays
from .links import Links, listed, text
from .review import Review

Key = TypeVar("Key")

_FEWEST_OBJECTS = 5  # With fewer, a class's AP is mostly chance.
_FEWEST_SURE_DETECTIONS = 20
_WEAK = 0.75  # Of the mAP that it is compared with.
_SLIGHT_GAIN = 0.005
_HIGH_RATE = 0.9
_NOTABLE_GAP = 0.1
_SMALL_SET = 200
_SUSPECT = 0.5


class Advice(NamedTuple):
    """A finding, what to do about it, and the section that has its numbers."""

    topic: str
    finding: str
    action: str


def advise(review: Review, link: Links) -> list[Advice]:
    """The findings, the most pressing first."""
    if not review.point.sweep.objects:
        action = "Check that the truth is the right file, and that it has annotations."
        return [Advice("summary", "The truth has no objects to find, so mAP is undefined.", action)]
    if not len(review.point.sweep.scores):
        action = "Keep detections down to a score of about 0.001, and check the predictions' ids."
        return [Advice("summary", "No detection counts, so every object is missed.", action)]
    with_images = _errors, _sizes, _classes, _slices, _confusions, _labels
    return [
        *(advice for adviser in with_images for advice in adviser(review, link)),
        *(advice for adviser in (_threshold, _calibration, _sample) for advice in adviser(review)),
    ]


def _say(sentence: str, *values: Any) -> Markup:
    return Markup(sentence).format(*values)


def _errors(review: Review, link: Links) -> Iterator[Advice]:
    overlap, ranked = review.result.protocol.shape.overlap_name, costliest(review.errors)
    if review.errors["missed"].gain is None:
        yield Advice("errors", "Every object is missed.", _without_a_culprit(review))
        return
    least = max(_SLIGHT_GAIN, (ranked[0][1].gain or 0) / 2)
    notable = [(kind, error.gain) for kind, error in ranked[:2] if (error.gain or 0) >= least]
    ranks = "The costliest error is", "The next costliest is"
    for rank, (kind, gain) in zip(ranks, notable, strict=False):
        name, _, meaning, remedy = ERROR_KINDS[kind]
        finding = _say(
            "{} {}: a fix would add {:.3f} to mAP at {} 0.5.",
            *(rank, link.to_errors(name.lower(), kind), gain, overlap),
        )
        paying = where_a_fix_pays(review.errors, kind)
        classes = listed(
            _say("{} ({:+.3f})", link.to_errors(label, kind, label=label), part)
            for label, part in paying
        )
        action = _say("That is {}. A fix pays most in {}. {}", meaning, classes, remedy)
        yield Advice("errors", finding, action)
    if not notable:
        finding = _say("No single kind of error costs {} of mAP at {} 0.5.", _SLIGHT_GAIN, overlap)
        yield Advice("errors", finding, _without_a_culprit(review))


def _without_a_culprit(review: Review) -> str:
    if (foreground_map(review.result) or 0) < 0.5:
        return "The detections have little to do with the truth. Check the set-up, or train longer."
    return "Any further gain lies in a tighter fit, or in harder test images."


def _sizes(review: Review, link: Links) -> Iterator[Advice]:
    bands = {band.name: (band.low, band.high) for band in review.result.protocol.bands[1:]}
    values = {name: review.result.summary.get(f"mAP_{name}") for name in bands}
    if gap := _gap({name: value for name, value in values.items() if value is not None}):
        weak, strong = gap
        finding = _say(
            "{} are the weak size: mAP {:.3f}, against {:.3f} for {} ones.",
            link(f"{weak.capitalize()} objects", size=weak, view="crops"),
            *(values[weak], values[strong], text(strong)),
        )
        action = (
            "Raise the input resolution, or cut the images into tiles."
            if bands[weak] < bands[strong]
            else "Add training examples of that size, or widen the scale augmentation."
        )
        yield Advice("summary", finding, action)


def _classes(review: Review, link: Links) -> Iterator[Advice]:
    rows, mean = review.result.per_class, review.result.summary["mAP"] or 0
    judged = [name for name, row in rows.items() if row["objects"] >= _FEWEST_OBJECTS]
    weak = sorted((n for n in judged if rows[n]["AP"] < _WEAK * mean), key=lambda n: rows[n]["AP"])
    if weak := weak[:3]:
        finding = _say(
            "Of the classes with {} objects or more, the weakest {} {}.",
            *(_FEWEST_OBJECTS, "are" if len(weak) > 1 else "is"),
            listed(link(name, label=name, view="crops") for name in weak),
        )
        details = Markup(" ").join(_why_weak(review, link, name) for name in weak)
        yield Advice("classes", finding, _say("The mean AP is {:.3f}. {}", mean, details))


def _why_weak(review: Review, link: Links, name: str) -> Markup:
    row = review.result.per_class[name]
    facts = _say("For {}, it is {:.3f} on {:,} objects", text(name), row["AP"], row["objects"])
    gains = {kind: parts.get(name, 0) for kind, parts in review.errors.gain_per_class.items()}
    if not gains[kind := max(gains, key=gains.__getitem__)]:
        return facts + "."
    return _say(
        "{}, and its costliest error is {}.",
        facts,
        link.to_errors(ERROR_KINDS[kind].name.lower(), kind, label=name),
    )


def _slices(review: Review, link: Links) -> Iterator[Advice]:
    for field, group in groupby(review.slices, lambda each: each.field):
        values = {
            each.value: mean_ap
            for each in group
            if each.images >= FEWEST_IMAGES and (mean_ap := each.summary["mAP"]) is not None
        }
        if gap := _gap(values):
            weak, strong = gap
            finding = _say(
                "Where {} is {}, mAP is {:.3f}, against {:.3f} where it is {}.",
                *(text(field), link(weak, field=(field, weak))),
                *(values[weak], values[strong], text(strong)),
            )
            yield Advice("slices", finding, "Add such images to the training set.")


def _confusions(review: Review, link: Links) -> Iterator[Advice]:
    notable = (
        pair
        for pair in confusions(review.point)
        if pair.objects >= max(_FEWEST_OBJECTS, _NOTABLE_GAP * pair.out_of)
    )
    for truth, predicted, objects, out_of in islice(notable, 3):
        cases = link(f"{objects:,} of {out_of:,}", truth=truth, predicted=predicted, view="crops")
        finding = _say("{} {} objects are taken for {}.", cases, text(truth), text(predicted))
        action = "Check that the labels tell the two apart, or merge the classes."
        yield Advice("confusions", finding, action)


def _labels(review: Review, link: Links) -> Iterator[Advice]:
    if review.names_images and (count := int((review.label_issues.suspicion >= _SUSPECT).sum())):
        suspects = link("suspect labels", outcome="suspect", view="crops")
        finding = _say("The model firmly disputes the first {:,} of the {}.", count, suspects)
        yield Advice("labels", finding, "Look at each. Where the model is right, mend the truth.")


def _threshold(review: Review) -> Iterator[Advice]:
    point, best = review.point, review.point.sweep.best_threshold(beta=1)
    if best is None or not len(point.sweep.hit_scores):
        return
    rates = f"finds {point.recall:.0%} of the objects"
    if point.precision is not None:
        rates += f", and {point.precision:.0%} of its detections are right"
    if point.score_threshold == best and not point.class_thresholds:
        finding = f"Deploy with a score threshold of {point.short_threshold}."
        action = f"There the model {rates}: the best F1 on this data ({point.f_score:.3f})."
    else:
        yours = "thresholds" if point.class_thresholds else f"threshold of {point.score_threshold}"
        finding = f"At your score {yours}, the model {rates}."
        action = f"The best F1 on this data is at {point.sweep.shortened(best)}."
    curve = point.sweep.at(point.sweep.hit_scores, beta=1)
    for name, other, at in (
        ("precision", "recall", np.flatnonzero(curve.precision >= _HIGH_RATE)[:1]),
        ("recall", "precision", np.flatnonzero(curve.recall >= _HIGH_RATE)[-1:]),
    ):
        if len(at) and (getattr(point, name) or 0) < _HIGH_RATE:
            threshold = point.sweep.shortened(float(curve.scores[at[0]]))
            action += (
                f" For {_HIGH_RATE:.0%} {name}, use {threshold}, where {other} is "
                f"{getattr(curve, other)[at[0]]:.0%}."
            )
    yield Advice("threshold", finding, action)


def _calibration(review: Review) -> Iterator[Advice]:
    """Scores from 0.5 up are also judged alone: the mass of very low ones would hide any gap."""
    if (bins := review.calibration) is None:
        return
    lowest = bins.edges[:-1]
    scopes = {"For scores of 0.5 or more": lowest >= 0.5, "For all detections": lowest >= 0}
    misfits = {
        scope: _misfit(bins, chosen & (bins.detections > 0))
        for scope, chosen in scopes.items()
        if bins.detections[chosen].sum() >= _FEWEST_SURE_DETECTIONS
    }
    if not misfits:
        return
    error, by_chance, promised, right = misfits[scope := max(misfits, key=misfits.__getitem__)]
    facts = f"{scope}, the mean score is {promised:.2f}, and {right:.0%} are right."
    cure = "Rescale them, as with isotonic regression, before using them as probabilities."
    if error < _NOTABLE_GAP:
        yield Advice("calibration", "The scores are about as sure as they say.", facts)
    elif abs(promised - right) >= max(_NOTABLE_GAP, error / 2):
        finding = f"The scores are {'over' if promised > right else 'under'}confident."
        yield Advice("calibration", finding, f"{facts} {cure}")
    elif error > 2 * by_chance:
        finding = "Some scores are overconfident, and others underconfident."
        facts = f"{scope}, the mean error is {error:.2f}."
        yield Advice("calibration", finding, f"{facts} {cure}")


def _misfit(bins: Calibration, chosen: BoolArray) -> tuple[float, ...]:
    """Means over the chosen bins: the gap, what chance would make it, the score, the precision."""
    count, score, precision = (
        each[chosen] for each in (bins.detections, bins.mean_score, bins.precision)
    )
    by_chance = np.sqrt(2 / np.pi * score * (1 - score) / count)
    columns = np.abs(score - precision), by_chance, score, precision
    return tuple(float(np.average(each, weights=count)) for each in columns)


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


def _gap(values: dict[Key, float]) -> tuple[Key, Key] | None:
    """The weakest and the strongest, if they are far apart."""
    ranked = sorted(values, key=values.__getitem__)
    is_wide = ranked and values[ranked[0]] < _WEAK * values[ranked[-1]] - _SLIGHT_GAIN
    return (ranked[0], ranked[-1]) if is_wide else None
