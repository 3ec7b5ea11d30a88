"""A protocol is a frozen description of how to score, which the engine reads."""

from dataclasses import dataclass
from math import isclose
from typing import Literal, NamedTuple

import numpy as np

from ..data.arrays import BoolArray, FloatArray
from ..data.threads import in_chunks

ALL_SIZES = "all"
CURVE_POINTS = tuple(np.linspace(0, 1, 101).tolist())
_FREQUENCIES = "rare", "common", "frequent"


class Band(NamedTuple):
    """A range of areas, with both ends included."""

    name: str
    low: float
    high: float


class Statistic(NamedTuple):
    """One number of the summary: a mean over classes, and over thresholds unless `iou` is given."""

    key: str
    kind: Literal["AP", "AR"]
    iou: float | None = None
    band: int = 0
    cap: int | None = None
    frequency: str | None = None


CLASS_STATISTICS = (
    Statistic("AP", "AP"),
    Statistic("AP_50", "AP", iou=0.5),
    Statistic("AP_75", "AP", iou=0.75),
    Statistic("AR", "AR"),
)


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """The rules of one evaluation.

    Attributes:
        iou_thresholds: Rising.
        max_detections: Rising caps on the detections of one class in one image. May be none.
        bands: The first holds all sizes.
        recall_points: Where precision is averaged. With none, AP is the area under the curve.
        pascal_rules: Corners are inclusive, difficult objects are ignored, and a detection has
            no second choice when the object that it overlaps most is taken.
        federated: LVIS's rules for classes that an image is not labelled for. The caps then count
            across classes, and `ignore` is read in place of `iscrowd`.
    """

    name: str
    iou_type: str
    iou_thresholds: tuple[float, ...]
    max_detections: tuple[int, ...]
    bands: tuple[Band, ...]
    recall_points: tuple[float, ...]
    keypoint_sigmas: tuple[float, ...] = ()
    pascal_rules: bool = False
    federated: bool = False

    @property
    def overlap_name(self) -> str:
        return "OKS" if self.iou_type == "keypoints" else "IoU"

    @property
    def flags(self) -> tuple[str, ...]:
        """The truth's columns of flags that these rules read, besides `crowd`."""
        return ("difficult",) * self.pascal_rules + ("ignore",) * self.federated

    @property
    def statistics(self) -> list[Statistic]:
        """The summary's numbers, in pycocotools' order."""
        if self.pascal_rules:
            return [Statistic("mAP", "AP")]
        sizes = list(enumerate(self.bands))[1:]
        frequencies = _FREQUENCIES if self.federated else ()
        recalls = [Statistic(f"mAR_{cap}", "AR", cap=cap) for cap in self.max_detections]
        if self.iou_type == "keypoints":
            recalls = [
                Statistic("mAR", "AR"),
                Statistic("mAR_50", "AR", 0.5),
                Statistic("mAR_75", "AR", 0.75),
            ]
        return [
            Statistic("mAP", "AP"),
            Statistic("mAP_50", "AP", iou=0.5),
            Statistic("mAP_75", "AP", iou=0.75),
            *(Statistic(f"mAP_{band.name}", "AP", band=at) for at, band in sizes),
            *(Statistic(f"mAP_{name}", "AP", frequency=name[0]) for name in frequencies),
            *recalls,
            *(Statistic(f"mAR_{band.name}", "AR", band=at) for at, band in sizes),
        ]

    def smaller_caps(self, band: int) -> tuple[int, ...]:
        """The caps, besides the largest, at which a band's recall is reported."""
        return self.max_detections[:-1] if band == 0 else ()

    def levels(self, iou: float | None) -> list[int]:
        """The positions of the thresholds that `iou` selects: all for None, else one or none."""
        thresholds = enumerate(self.iou_thresholds)
        return [at for at, value in thresholds if iou is None or isclose(value, iou, rel_tol=1e-7)]

    def in_bands(self, areas: FloatArray) -> BoolArray:
        """`(N,)` -> `(bands, N)`."""
        inside = np.empty((len(self.bands), len(areas)), bool)

        def fill(rows: slice) -> None:
            for flags, band in zip(inside[:, rows], self.bands, strict=True):
                np.logical_and(areas[rows] >= band.low, areas[rows] <= band.high, out=flags)

        in_chunks(fill, len(areas))
        return inside
