"""Truth and predictions as a protocol sees them: who counts, who is ignored, who overlaps."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Array, BoolArray, IntArray, changes
from ..data import Predictions, Truth
from ..shapes import Overlap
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


@dataclass(frozen=True, kw_only=True)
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

    truth: Truth
    predictions: Predictions
    protocol: Protocol
    overlap: Overlap
    rank: Array
    scored: BoolArray
    counts: BoolArray
    present: BoolArray
    wanted: BoolArray
    reusable: BoolArray
    candidates: Pairs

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
            return self.candidates.from_overlap(min(iou, HIGHEST_THRESHOLD))
        sides = Side(self.predictions, self.scored), Side(self.truth, self.present)
        return _class_pairs(self.overlap, *sides, self.protocol, iou)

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


def set_scene(truth: Truth, predictions: Predictions, protocol: Protocol) -> Scene:
    """Apply the protocol's rules to each detection and object."""
    overlap, object_areas = protocol.overlap(truth, predictions), protocol.shape.object_areas(truth)
    present, ignored, reusable = protocol.object_roles(truth, object_areas)
    wanted = protocol.in_bands(object_areas) & present & ~ignored
    wanted &= ~protocol.shape.unlabelled(truth)

    takes_part, can_be_wrong = protocol.detection_roles(truth, predictions, overlap, present)
    rank = ranks_in_images(predictions, by_class=protocol.caps_by_class)
    scored = takes_part & (rank < min([len(rank), *protocol.max_detections[-1:]]))
    counts = protocol.in_bands(overlap.detection_areas())
    counts &= scored & can_be_wrong

    sides = Side(predictions, scored), Side(truth, present)
    return Scene(
        truth=truth,
        predictions=predictions,
        protocol=protocol,
        overlap=overlap,
        rank=rank,
        scored=scored,
        counts=counts,
        present=present,
        wanted=wanted,
        reusable=reusable,
        candidates=_class_pairs(overlap, *sides, protocol, protocol.iou_thresholds[0]),
    )


def _class_pairs(
    overlap: Overlap, detections: Side, objects: Side, protocol: Protocol, iou: float
) -> Pairs:
    return protocol.choices(find_pairs(overlap, detections, objects, min(iou, HIGHEST_THRESHOLD)))
