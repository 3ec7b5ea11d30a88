"""COCO's rules, as pycocotools has them."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...arrays import FloatArray
from ...data import Truth
from .base import ALL_SIZES, CURVE_POINTS, Band, ObjectRoles, Protocol, Statistic

_BANDS = (
    Band(ALL_SIZES, 0, 1e10),
    Band("small", 0, 32**2),
    Band("medium", 32**2, 96**2),
    Band("large", 96**2, 1e10),
)
# Nose; then left and right eye, ear, shoulder, elbow, wrist, hip, knee and ankle.
_PERSON_SIGMAS = np.repeat([0.26, 0.25, 0.35, 0.79, 0.72, 0.62, 1.07, 0.87, 0.89], 2)[1:] / 10


@dataclass(frozen=True, kw_only=True)
class Coco(Protocol):
    """A crowd need not be found, and absorbs the detections that lie mostly inside it."""

    iou_thresholds: tuple[float, ...] = tuple(np.linspace(0.5, 0.95, 10).tolist())
    max_detections: tuple[int, ...] = (1, 10, 100)
    bands: tuple[Band, ...] = _BANDS
    recall_points: tuple[float, ...] = CURVE_POINTS

    name = "coco"
    options: ClassVar[tuple[str, ...]] = "iou_thresholds", "max_detections", "area_ranges"
    has_crowds = in_pycocotools = True

    @property
    def statistics(self) -> list[Statistic]:
        sizes = list(enumerate(self.bands))[1:]
        return [
            Statistic("mAP", "AP"),
            Statistic("mAP_50", "AP", iou=0.5),
            Statistic("mAP_75", "AP", iou=0.75),
            *(Statistic(f"mAP_{band.name}", "AP", band=at) for at, band in sizes),
            *self._own_statistics(),
            *(Statistic(f"mAR_{band.name}", "AR", band=at) for at, band in sizes),
        ]

    def object_roles(self, truth: Truth, areas: FloatArray) -> ObjectRoles:
        return ObjectRoles(np.ones(len(truth), bool), truth.crowd, truth.crowd)

    def _own_statistics(self) -> list[Statistic]:
        return [Statistic(f"mAR_{cap}", "AR", cap=cap) for cap in self.max_detections]


@dataclass(frozen=True, kw_only=True)
class CocoKeypoints(Coco):
    """Poses have one cap and no small size, and their recall is reported by threshold."""

    max_detections: tuple[int, ...] = (20,)
    bands: tuple[Band, ...] = tuple(band for band in _BANDS if band.name != "small")
    keypoint_sigmas: tuple[float, ...] = tuple(_PERSON_SIGMAS.tolist())

    options = *Coco.options, "keypoint_sigmas"

    def _own_statistics(self) -> list[Statistic]:
        overlaps = {"mAR": None, "mAR_50": 0.5, "mAR_75": 0.75}
        return [Statistic(key, "AR", iou) for key, iou in overlaps.items()]
