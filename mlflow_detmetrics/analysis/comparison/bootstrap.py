"""The paired bootstrap over images: how much two results differ, and how surely."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...arrays import FloatArray, IntArray, defined
from ...arrays.threads import thread_map
from ...engine.reweighting import Reweighting
from ...engine.scoring import summarise
from ...scoring.result import Result
from .alignment import image_ranks, in_order_of

FEWEST_IMAGES = 5  # Fewer allow so few distinct draws that an interval can exclude 0 by chance.
_DRAWS_PER_JOB = 12


class Difference(NamedTuple):
    """`delta` is candidate − baseline, within `low` to `high` at 95%. None where undefined.

    It is `significant` if the interval lies on one side of zero, and rests on enough images.
    """

    baseline: float | None
    candidate: float | None
    delta: float | None = None
    low: float | None = None
    high: float | None = None
    significant: bool = False


def paired_bootstrap(
    baseline: Result,
    candidate: Result,
    *,
    resamples: int,
    seed: int,
    advance: Callable[[int], None],
) -> tuple[dict[str, Difference], dict[str, Difference]]:
    """The difference in each summary number, and in each class's AP. Both share their truth.

    A draw takes as many images as there are, with replacement, the same ones for both results.
    `advance` is told of each batch of draws that is done.
    """
    classes = [name for name, row in baseline.per_class.items() if row["objects"]]
    results = baseline, in_order_of(baseline, candidate)
    sides = [
        _Resampler(*side, classes) for side in zip(results, image_ranks(*results), strict=True)
    ]
    images = len(baseline.truth.images)

    def differences(first: int) -> FloatArray:
        draws = range(first, min(first + _DRAWS_PER_JOB, resamples))
        weights = np.array([draw_weights(images, seed, draw) for draw in draws])
        deltas = sides[1].values(weights) - sides[0].values(weights)
        advance(len(draws))
        return deltas

    work = (len(baseline.predictions) + len(candidate.predictions)) * 4
    deltas = np.concatenate(thread_map(differences, range(0, resamples, _DRAWS_PER_JOB), work))
    keys, images_of = list(baseline.summary), _images_by_class(baseline)
    support = [images] * len(keys) + [images_of[name] for name in classes]
    found = list(map(_difference, sides[0].observed, sides[1].observed, deltas.T, support))
    by_class = dict(zip(classes, found[len(keys) :], strict=True))
    return dict(zip(keys, found, strict=False)), by_class


def draw_weights(images: int, seed: int, draw: int) -> IntArray:
    """How often each image, in the order that both results share, is in one draw."""
    chosen = np.random.default_rng([seed, draw]).integers(max(images, 1), size=images)
    return np.bincount(chosen, minlength=images)


class _Resampler:
    """One result's summary and class APs, as one row of numbers per weighting."""

    def __init__(self, result: Result, ranks: IntArray, classes: list[str]) -> None:
        self._scene, self._reweighting = result.scene, Reweighting(result.matched)
        self._image_ranks = ranks
        positions = {name: at for at, name in enumerate(result.per_class)}
        self._classes = np.array([positions[name] for name in classes], np.int64)
        self.observed = [*result.summary.values(), *(result.per_class[n]["AP"] for n in classes)]

    def values(self, weights: IntArray) -> FloatArray:
        rows = []
        for bands in self._reweighting.score(weights.take(self._image_ranks, axis=1)):
            summary = list(summarise(bands, self._scene).values())
            by_class = bands[0].ap.mean(axis=0).take(self._classes)
            rows.append(np.append(np.array(summary, np.float64), by_class))
        return np.array(rows)


def _images_by_class(result: Result) -> dict[str, int]:
    """How many images have objects of each class. In only one, its interval has no width."""
    truth, wanted = result.truth, result.scene.wanted[0]
    label, _ = np.unique([truth.label[wanted], truth.image[wanted]], axis=1)
    counts = np.bincount(label, minlength=len(truth.classes))
    return dict(zip(truth.classes.labels, counts.tolist(), strict=True))


def _difference(
    baseline: float | None, candidate: float | None, deltas: FloatArray, images: int
) -> Difference:
    if baseline is None or candidate is None:
        return Difference(baseline, candidate)
    deltas = deltas[~np.isnan(deltas)]
    low, high = np.percentile(deltas, [2.5, 97.5]) if len(deltas) else (np.nan, np.nan)
    significant = images >= FEWEST_IMAGES and bool(low > 0 or high < 0)
    delta = candidate - baseline
    return Difference(baseline, candidate, delta, defined(low), defined(high), significant)
