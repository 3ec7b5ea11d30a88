"""How likely a detection is to be a hit, as learnt from this very result."""

import numpy as np

from ..arrays import BoolArray, FloatArray
from ..engine.scene import Scene

_NEWTON_STEPS = 15
_MOST_ROWS = 50_000


class Trust:
    """A logistic regression on the score, and on how much smaller than the usual hit a shape is.

    A score alone misleads: some models are sure of everything, and most err on small objects.
    """

    def __init__(self, scene: Scene, hits: BoolArray, false_positives: BoolArray) -> None:
        areas = scene.overlap.detection_areas()
        usual = float(np.median(areas[hits])) if hits.any() else 0
        smallness = np.log((areas / usual).clip(1e-6, 1)) if usual else np.zeros(len(areas))
        columns = _log_odds(scene.predictions.scores), smallness, np.ones(len(areas))
        self._features, self._hits = np.stack(columns, axis=1), hits
        # Until the data says otherwise, a score means what it says.
        self._overall = self._fit(false_positives, np.array([1.0, 0, 0]), strength=(1, 1, 1))

    def odds_among(self, errors: BoolArray) -> FloatArray:
        """For each of these `errors`, how many hits like it there are for each such error."""
        weights = self._fit(errors, self._overall, strength=(20, 20, 0.1))
        return np.exp((self._features[errors] @ weights).clip(-50, 50))

    def _fit(self, errors: BoolArray, prior: FloatArray, strength: tuple[float, ...]) -> FloatArray:
        """`strength` is how firmly each weight is held to its `prior`."""
        rows = np.flatnonzero(self._hits | errors)
        rows = rows[:: len(rows) // _MOST_ROWS + 1]
        features, is_hit, pull = self._features[rows], self._hits[rows], np.diag(strength)
        weights = np.zeros(len(prior))
        for _ in range(_NEWTON_STEPS):
            chance = _logistic(features @ weights)
            slope = features.T @ (is_hit - chance) - pull @ (weights - prior)
            weights += np.linalg.solve(features.T * chance * (1 - chance) @ features + pull, slope)
        return weights


def probabilities(scores: FloatArray) -> FloatArray:
    return _logistic(_log_odds(scores))


def _logistic(log_odds: FloatArray) -> FloatArray:
    return (1 + np.tanh(log_odds / 2)) / 2


def _log_odds(scores: FloatArray) -> FloatArray:
    """Scores that are no probabilities are taken to be log odds already, within their range."""
    if np.count_nonzero((scores < 0) | (scores > 1)) <= len(scores) / 100:
        inside = scores.clip(1e-6, 1 - 1e-6)
        return np.log(inside / (1 - inside))
    return scores / max(np.abs(scores).max() / 15, 1)
