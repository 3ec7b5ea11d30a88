"""One result as the page's table: its objects, then its detections by falling score.

Every overlap is measured here. At any thresholds, the page has only to keep rows: the hits above
a threshold are hits whatever it is, and the pairs across classes come in the order of their claims.
"""

from typing import Any, NamedTuple

import numpy as np

from ...analysis.error_breakdown import Diagnosis
from ...analysis.operating_point import OperatingPoint
from ...analysis.outcomes import FALSE_ALARM, HIT, MISSED, NONE, pairs_across_classes
from ...arrays import Array, BoolArray, IntArray
from ...engine.ranking import order_by_score
from ...scoring.result import Result
from .packing import packed_columns
from .tracing import Layer, traced

IGNORED = 4  # After the outcomes.
# Detections: enough for real use, and then as many as the operating point keeps, up to the limit.
_PER_IMAGE, _FEWEST, _USUALLY_AT_MOST, _LIMIT = 40, 200_000, 1_000_000, 2_000_000


class Placing(NamedTuple):
    """Where a result's images, objects and classes are among the page's.

    Attributes:
        images: `NONE` for one that must not be shown.
        unit: The length in pixels to which places are rounded.
        sharers: How many results share the page's room.
    """

    images: IntArray
    objects: IntArray
    classes: IntArray
    unit: float
    sharers: int


class Rows:
    """A score is kept as its level: the highest of the slider's `stops` that it reaches."""

    def __init__(self, result: Result, point: OperatingPoint, placing: Placing) -> None:
        self._result, self._point, self._placing = result, point, placing
        scores, scored = result.predictions.scores, np.flatnonzero(result.scene.scored)
        ranking = scored[order_by_score(np.zeros_like(scored), scores[scored])]
        chosen = [
            each
            for each in (point.short_threshold, *point.class_thresholds.values())
            if each is not None
        ]
        stops = np.union1d(point.sweep.stops(), chosen)
        kept = np.searchsorted(-scores[ranking], -stops, side="right")

        self._shown_at_first = int(np.count_nonzero(scores[ranking] >= min(chosen, default=np.inf)))
        usual = np.clip(_PER_IMAGE * len(result.truth.images), _FEWEST, _USUALLY_AT_MOST)
        fits = kept <= min(max(usual, self._shown_at_first), _LIMIT // placing.sharers)
        self.stops, self._detections = stops[fits], ranking[: kept[fits].max(initial=0)]
        self._objects = np.argsort(placing.objects)
        self.left_out = len(ranking) - len(self._detections) if not fits.all() else 0
        self._row_of = np.full(len(scores), NONE)
        self._row_of[self._detections] = len(self._objects) + np.arange(len(self._detections))

    def of_detections(self, detections: IntArray) -> IntArray:
        """Their rows, or `NONE` where they are left out."""
        return self._row_of[detections]

    def for_page(self, diagnosis: Diagnosis) -> dict[str, Any]:
        result, point, placing = self._result, self._point, self._placing
        scene, truth, found = result.scene, result.truth, result.predictions
        assignment = scene.assign(point.iou)
        hits, is_hit = assignment.hits, assignment.is_hit()
        target, overlap = diagnosis.target.copy(), diagnosis.overlap.copy()
        target[hits.detection], overlap[hits.detection] = hits.object, hits.iou
        image = placing.images[self._joined(truth.image, found.image)]
        boxes = np.where(image == NONE, 0, self._joined(truth.boxes, found.boxes) / placing.unit)
        in_bands = map(
            result.protocol.in_bands,
            (result.protocol.shape.object_areas(truth), scene.overlap.detection_areas()),
        )
        bands = self._joined(*in_bands)[1:]
        rows = packed_columns(
            image=image,
            label=placing.classes[self._joined(truth.label, found.label)],
            fate=self._joined(
                np.where(scene.wanted[0], MISSED, IGNORED),
                np.select([is_hit, assignment.false_positives], [HIT, FALSE_ALARM], IGNORED),
            ),
            error=self._joined(
                diagnosis.of_objects, np.where(is_hit, NONE, diagnosis.of_detections)
            ),
            level=self._for_detections(np.searchsorted(self.stops, found.scores, "right") - 1),
            target=self._for_detections(np.append(placing.objects, NONE)[target]),
            overlap=self._for_detections(np.floor(100 * overlap)),
            bands=(1 << np.arange(len(bands))) @ bands,
            **dict(zip(("x", "y", "width", "height"), boxes, strict=True)),
        )
        return {
            "objects": len(truth),
            "stops": self.stops.tolist(),
            "start": self._level_of(point.short_threshold or 0),
            "classStarts": [
                [int(placing.classes[truth.classes.labels.index(name)]), self._level_of(threshold)]
                for name, threshold in point.class_thresholds.items()
            ],
            "rows": rows,
            "claims": self._claims(assignment.false_positives & (self._row_of != NONE)),
            "outlines": {}
            if result.protocol.shape.scores_the_box
            else self._outlines(image != NONE),
        }

    def _level_of(self, threshold: float) -> int:
        return int(np.searchsorted(self.stops[:-1], threshold))

    def _joined(self, of_objects: Array, of_detections: Array) -> Array:
        parts = of_objects.take(self._objects, -1), of_detections.take(self._detections, -1)
        return np.concatenate(parts, axis=-1)

    def _for_detections(self, column: Array) -> Array:
        return self._joined(np.full(len(self._objects), NONE), column)

    def _claims(self, strays: BoolArray) -> dict[str, str]:
        """As the engine takes them: the surest detection first, on its closest and last object."""
        scene = self._result.scene
        pairs = pairs_across_classes(scene, strays, scene.wanted[0], self._point.iou)
        pairs = pairs.take(np.lexsort((-pairs.object, -pairs.iou, self._row_of[pairs.detection])))
        return packed_columns(
            detection=self._row_of[pairs.detection],
            object=self._placing.objects[pairs.object],
            overlap=np.floor(100 * pairs.iou),
        )

    def _outlines(self, is_shown: BoolArray) -> dict[str, str]:
        result, placing, objects = self._result, self._placing, len(self._objects)
        places, rows = np.flatnonzero(is_shown), np.append(self._objects, self._detections)
        cuts = np.searchsorted(places, [objects, objects + self._shown_at_first])
        of_truth, kept, others = np.split(places, cuts)
        layers = [
            Layer(result.truth, rows[of_truth], of_truth, is_needed=True),
            Layer(result.predictions, rows[kept], kept, is_needed=True),
            Layer(result.predictions, rows[others], others, is_needed=False),
        ]
        shape = result.protocol.shape
        return traced(shape, layers, len(rows), unit=placing.unit, sharers=placing.sharers)
