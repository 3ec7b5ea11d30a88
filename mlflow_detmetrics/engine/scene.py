"""Truth and predictions as a protocol sees them: who counts, who is ignored, who overlaps."""

from typing import NamedTuple

import numpy as np

from ..arrays import BoolArray, IntArray, changes
from ..data import Predictions, Truth
from .matching import HIGHEST_THRESHOLD, Lanes, match
from .pairing import Pairs, Side, find_pairs
from .protocols import Protocol
from .ranking import order_by_score, ranks_in_images


class Assignment(NamedTuple):
    """The matching at one threshold, for all sizes.

    Attributes:
        hits: The true positives, each with the object that it took.
        false_positives: `(N,)`. Any other detection is ignored.
    """

    hits: Pairs
    false_positives: BoolArray

    def is_hit(self) -> BoolArray:
        """`(N,)`."""
        flags = np.zeros_like(self.false_positives)
        flags[self.hits.detection] = True
        return flags


class Scene:
    """N detections and G objects under one protocol.

    Attributes:
        rank: `(N,)` each detection's rank within the group that the caps count.
        scored: `(N,)` whether a detection takes part at all.
        counts: `(bands, N)` whether a detection is a false positive if it stays unmatched.
        present: `(G,)` whether an object takes part at all.
        wanted: `(bands, G)` whether an object is to be found. The others are ignored.
        reusable: `(G,)` whether an object can absorb any number of detections.
        candidates: The pairs that overlap by the protocol's lowest threshold.
    """

    def __init__(self, truth: Truth, predictions: Predictions, protocol: Protocol) -> None:
        self.truth, self.predictions, self.protocol = truth, predictions, protocol
        self.overlap = protocol.overlap(truth, predictions)

        object_areas = protocol.shape.object_areas(truth)
        self.present, ignored, self.reusable = protocol.object_roles(truth, object_areas)
        self.wanted = protocol.in_bands(object_areas) & self.present & ~ignored
        self.wanted &= ~protocol.shape.unlabelled(truth)

        takes_part, can_be_wrong = protocol.detection_roles(
            truth, predictions, self.overlap, self.present
        )
        self.rank = ranks_in_images(predictions, by_class=protocol.caps_by_class)
        cap = min([len(predictions), *protocol.max_detections[-1:]])
        self.scored = takes_part & (self.rank < cap)
        self.counts = protocol.in_bands(self.overlap.detection_areas())
        self.counts &= self.scored & can_be_wrong

        self.candidates = self._class_pairs(protocol.iou_thresholds[0])

    def objects_by_class(self, band: int = 0) -> IntArray:
        """`(K,)` how many objects are to be found."""
        labels = self.truth.label.compress(self.wanted[band])
        return np.bincount(labels, minlength=len(self.truth.classes))

    def unfound(self, hits: Pairs) -> BoolArray:
        """`(G,)` the objects that are to be found, and that none of the `hits` has taken."""
        flags = self.wanted[0].copy()
        flags[hits.object] = False
        return flags

    def pairs(self, iou: float) -> Pairs:
        """The detections and objects of one class that overlap by `iou`."""
        if iou >= self.protocol.iou_thresholds[0]:
            return self.candidates.where(self.candidates.iou >= min(iou, HIGHEST_THRESHOLD))
        return self._class_pairs(iou)

    def match_once(self, pairs: Pairs, iou: float, wanted: BoolArray) -> tuple[Pairs, Pairs]:
        """The hits and the absorbed among `pairs`, at one threshold. `wanted` is `(G,)`."""
        rows = np.sort(pairs.detection)
        rows = rows.compress(changes(rows))
        ranking = rows.take(order_by_score(np.zeros_like(rows), self.predictions.scores.take(rows)))
        lanes = Lanes((iou,), wanted[None], self.reusable)
        matches = match(pairs, self.predictions.image, ranking, lanes)
        hit, absorbed = map(np.flatnonzero, matches.outcomes(0))
        return matches.pairs.take(hit), matches.pairs.take(absorbed)

    def assign(self, iou: float) -> Assignment:
        """Match at one threshold, which need not be one of the protocol's."""
        hits, absorbed = self.match_once(self.pairs(iou), iou, self.wanted[0])
        false_positives = self.counts[0].copy()
        false_positives[hits.detection] = false_positives[absorbed.detection] = False
        return Assignment(hits, false_positives)

    def pairs_of_any_class(self, detections: BoolArray, objects: BoolArray, iou: float) -> Pairs:
        """The chosen detections and objects that overlap by `iou`, whatever their classes."""
        sides = Side(self.predictions, detections), Side(self.truth, objects)
        return find_pairs(self.overlap, *sides, min(iou, HIGHEST_THRESHOLD), by_class=False)

    def _class_pairs(self, iou: float) -> Pairs:
        sides = Side(self.predictions, self.scored), Side(self.truth, self.present)
        return self.protocol.choices(find_pairs(self.overlap, *sides, min(iou, HIGHEST_THRESHOLD)))
