"""Truth and predictions as a protocol sees them: who counts, who is ignored, who overlaps."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.arrays import BoolArray, IntArray
from ..data.predictions import Predictions
from ..data.truth import Truth
from ..geometry.boxes import BoxOverlap
from ..geometry.overlap import Overlap
from .matching import Matches, match, queue_up
from .pairing import Pairs, Side, find_pairs
from .protocol import Protocol
from .ranking import order_by_score, ranks_in_images

_HIGHEST_THRESHOLD = 1 - 1e-10  # At a threshold of 1, equal boxes match in spite of rounding.


class Assignment(NamedTuple):
    """The matching at one threshold, for all sizes.

    Attributes:
        hits: The true positives, each with the object that it took.
        false_positives: `(N,)`. Any other detection is ignored.
    """

    hits: Pairs
    false_positives: BoolArray


@dataclass(frozen=True, kw_only=True)
class Scene:
    """N detections and G objects under one protocol.

    Attributes:
        rank: `(N,)` each detection's rank within the group that the caps count.
        scored: `(N,)` whether a detection takes part at all.
        counts: `(bands, N)` whether a detection is a false positive if it stays unmatched.
        wanted: `(bands, G)` whether an object is to be found. The others are ignored.
        reusable: `(G,)` whether an object can absorb any number of detections.
        order: `(N,)` the ranking: detections by class, then falling score, then image.
        position: `(N,)` each detection's place in `order`.
    """

    truth: Truth
    predictions: Predictions
    protocol: Protocol
    overlap: Overlap
    rank: IntArray
    scored: BoolArray
    counts: BoolArray
    wanted: BoolArray
    reusable: BoolArray
    order: IntArray
    position: IntArray

    def match(self, thresholds: tuple[float, ...], bands: slice) -> tuple[Pairs, Matches]:
        """The pairs of one class, along the ranking, and what became of each."""
        limits = np.minimum(thresholds, _HIGHEST_THRESHOLD)
        objects = Side(self.truth, np.ones(len(self.truth), bool))
        pairs = find_pairs(self.overlap, Side(self.predictions, self.scored), objects, limits[0])
        queue = queue_up(pairs, self.position)
        return queue, match(queue, limits, self.wanted[bands], self.reusable)

    def assign(self, iou: float) -> Assignment:
        """Match at one threshold, which need not be one of the protocol's."""
        queue, (hit, absorbed) = self.match((iou,), slice(1))
        false_positives = self.counts[0].copy()
        false_positives[queue.detection[(hit | absorbed)[0, 0]]] = False
        return Assignment(queue.take(np.flatnonzero(hit)), false_positives)

    def pairs_of_any_class(self, detections: BoolArray, objects: BoolArray, iou: float) -> Pairs:
        """The chosen detections and objects that overlap by `iou`, whatever their classes."""
        sides = Side(self.predictions, detections), Side(self.truth, objects)
        return find_pairs(self.overlap, *sides, min(iou, _HIGHEST_THRESHOLD), by_class=False)


def set_scene(truth: Truth, predictions: Predictions, protocol: Protocol) -> Scene:
    """Apply the protocol's rules to each detection and object."""
    overlap = BoxOverlap(predictions.boxes, truth.boxes, truth.crowd)
    rank = ranks_in_images(predictions)
    scored = rank < protocol.max_detections[-1]
    order = order_by_score(predictions.label, predictions.scores)
    position = np.empty_like(order)
    position[order] = np.arange(len(order))
    return Scene(
        truth=truth,
        predictions=predictions,
        protocol=protocol,
        overlap=overlap,
        rank=rank,
        scored=scored,
        counts=protocol.in_bands(overlap.detection_areas()) & scored,
        wanted=protocol.in_bands(truth.area) & ~truth.crowd,
        reusable=truth.crowd,
        order=order,
        position=position,
    )
