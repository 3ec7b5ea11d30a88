"""What each protocol must provide. Nothing outside this package asks which one it has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import isclose
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from ...arrays import BoolArray, FloatArray
from ...arrays.threads import in_chunks
from ...data import Predictions, Truth
from ...errors import counted, examples
from ...shapes import Overlap, OverlapRules, ShapeKind
from ..pairing import Pairs

ALL_SIZES = "all"
CURVE_POINTS = tuple(np.linspace(0, 1, 101).tolist())
_MANY_CROWDS = 0.1  # Of all rows. COCO has about 0.01.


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


class ObjectRoles(NamedTuple):
    """`(G,)` flags.

    Attributes:
        present: The object takes part at all.
        ignored: It need not be found, and a detection on it is no false positive.
        reusable: It can absorb any number of detections.
    """

    present: BoolArray
    ignored: BoolArray
    reusable: BoolArray


@dataclass(frozen=True, kw_only=True)
class Protocol(ABC):
    """The settings and rules of one evaluation. A subclass has the published settings as defaults.

    Attributes:
        iou_thresholds: Rising.
        max_detections: Rising caps on the detections in one image. May be none.
        bands: The first holds all sizes.
        recall_points: Where precision is averaged. With none, AP is the area under the curve.
        options: The options of `evaluate` that may change the settings.
        flags: The truth's columns of flags that the rules read, besides `crowd`.
        caps_by_class: Each class has caps of its own.
        has_crowds: Against a crowd, overlap is a share of the detection alone.
        inclusive_corners: Both corners of a box are pixels inside it.
        in_pycocotools: pycocotools has the same rules.
    """

    shape: ShapeKind
    iou_thresholds: tuple[float, ...]
    max_detections: tuple[int, ...]
    bands: tuple[Band, ...]
    recall_points: tuple[float, ...]
    keypoint_sigmas: tuple[float, ...] = ()

    name: ClassVar[str]
    options: ClassVar[tuple[str, ...]]
    flags: ClassVar[tuple[str, ...]] = ()
    caps_by_class: ClassVar[bool] = True
    has_crowds: ClassVar[bool] = False
    inclusive_corners: ClassVar[bool] = False
    in_pycocotools: ClassVar[bool] = False

    @property
    @abstractmethod
    def statistics(self) -> list[Statistic]:
        """The summary's numbers, in order."""

    @abstractmethod
    def object_roles(self, truth: Truth, areas: FloatArray) -> ObjectRoles: ...

    def overlap(self, truth: Truth, predictions: Predictions) -> Overlap:
        crowd = truth.crowd & self.has_crowds
        rules = OverlapRules(crowd, self.inclusive_corners, self.keypoint_sigmas)
        return self.shape.overlap(truth, predictions, rules)

    def detection_roles(
        self, truth: Truth, predictions: Predictions, overlap: Overlap, present: BoolArray
    ) -> tuple[BoolArray, BoolArray]:
        """`(N,)` whether a detection takes part, and whether it is wrong if it matches nothing."""
        everything = np.ones(len(predictions), bool)
        return everything, everything

    def choices(self, pairs: Pairs) -> Pairs:
        """Of the pairs that overlap enough, those that may become matches."""
        return pairs

    def difference(self, first: Truth, second: Truth, *, names_images: bool) -> str | None:
        """How two truths of the same objects differ in what else the rules read, if they do."""
        return None

    def notes(self, truth: Truth, reusable: BoolArray) -> list[str]:
        """Sentences about what the rules make of the truth's flags."""
        notes, crowds = [], int(truth.crowd.sum())
        by_class = np.bincount(truth.label[truth.crowd], minlength=len(truth.classes))
        lost = np.flatnonzero((by_class > 0) & (by_class == truth.class_finder.objects))
        if crowds > _MANY_CROWDS * len(truth) or len(lost):
            names = examples(truth.classes.labels[at] for at in lost)
            effect = f", which leaves no AP for {names}" if names else ""
            notes.append(
                f"`iscrowd` is set on {crowds:,} of {counted(len(truth), 'object')}. Crowds need "
                f"not be found{effect}. If they are single objects, read the truth with "
                "crowds=False (--no-crowds)."
            )
        if count := int((truth.ignore & ~reusable).sum()):
            notes.append(
                f"`ignore` is set on {counted(count, 'object')}. As in pycocotools, that has no "
                "effect. To leave them out, set `iscrowd`."
            )
        return notes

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
