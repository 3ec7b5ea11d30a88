"""One class for each published protocol."""

from ...shapes import POSES, SHAPE_KINDS
from .base import CLASS_STATISTICS, CURVE_POINTS, Protocol, Statistic
from .coco import Coco, CocoKeypoints
from .dota import Dota
from .lvis import Lvis
from .voc import Voc, Voc07

__all__ = ["CLASS_STATISTICS", "CURVE_POINTS", "Protocol", "Statistic"]

_MEASURED_BY_IOU = [kind for kind in SHAPE_KINDS.values() if kind.overlap_name == "IoU"]
_ALL: list[Protocol] = [
    *(rules(shape=kind) for rules in (Coco, Voc, Voc07, Lvis, Dota) for kind in _MEASURED_BY_IOU),
    CocoKeypoints(shape=POSES),
]
STANDARDS = {(protocol.name, protocol.shape.name): protocol for protocol in _ALL}
