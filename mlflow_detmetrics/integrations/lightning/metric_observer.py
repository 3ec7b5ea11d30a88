"""Sees what is given to torchmetrics' `MeanAveragePrecision`, without changing any metric."""

import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...inputs.batches.per_image import PerImage
from ...shapes import MASKS, ShapeKind, shape_kind
from .pixels import Detections


def box_format_of(module: Any) -> str:
    """The format of the module's first `MeanAveragePrecision`, or else two corners."""
    return next((metric.box_format for metric in _metrics_in(module)), "xyxy")


def scores_masks(module: Any) -> bool:
    return any(MASKS.name in metric.iou_type for metric in _metrics_in(module))


@dataclass
class _Updates:
    """What one metric was given."""

    metric: Any
    predictions: list[Any] = field(default_factory=list)
    targets: list[Any] = field(default_factory=list)
    latest: list[Any] = field(default_factory=list)

    def add(self, predictions: PerImage, targets: PerImage) -> None:
        given = [value for image in (*predictions, *targets) for value in image.values()]
        if len(given) == len(self.latest) and all(map(operator.is_, given, self.latest)):
            return  # Calling a metric updates it twice.
        self.latest = given
        self.predictions += map(dict, predictions)
        self.targets += map(dict, targets)


class MetricObserver:
    """Stands in for `MeanAveragePrecision.update` until it is closed.

    Each metric keeps an `update` of its own from when it was made. Only a data descriptor on the
    class comes before that, and so reaches old and new metrics wherever they are kept.
    """

    def __init__(self) -> None:
        self._updates: dict[int, _Updates] = {}
        self._class = _metric_class()
        self._original = vars(self._class)["update"]
        self._class.update = self
        self._is_closed = False

    def take(self) -> dict[ShapeKind, Detections]:
        """By kind of shape, the new updates of the first of the metrics that saw most images."""
        updates, self._updates = self._updates.values(), {}
        taken: dict[ShapeKind, Detections] = {}
        for each in sorted(updates, key=lambda each: -len(each.predictions)):
            for iou_type in np.atleast_1d(each.metric.iou_type).tolist():  # Once a single one.
                found = Detections(each.predictions, each.targets, each.metric.box_format)
                taken.setdefault(shape_kind(iou_type), found)
        return taken

    def close(self) -> None:
        """Those of several callbacks close in the order in which they came: the last tidies up."""
        self._is_closed = True
        while isinstance(top := vars(self._class)["update"], MetricObserver) and top._is_closed:
            self._class.update = top._original

    def __get__(self, metric: Any, owner: type | None = None) -> Callable[..., Any]:
        inherited = self._original.__get__(metric, owner)
        if metric is None or "update" not in vars(metric):  # A metric in the making keeps this.
            return inherited
        is_super_call = type(metric).update is not self._original
        return self._observed(metric, inherited if is_super_call else vars(metric)["update"])

    def __set__(self, metric: Any, update: Callable[..., Any]) -> None:
        vars(metric)["update"] = update

    def _observed(self, metric: Any, update: Callable[..., Any]) -> Callable[..., Any]:
        def observed(preds: PerImage, target: PerImage) -> None:
            update(preds, target)
            self._updates.setdefault(id(metric), _Updates(metric)).add(preds, target)

        return observed


class _Absent:
    """Takes the metric's place where torchmetrics has none."""

    def update(self) -> None: ...


def _metrics_in(module: Any) -> list[Any]:
    return [each for each in module.modules() if isinstance(each, _metric_class())]


def _metric_class() -> Any:
    return getattr(sys.modules.get("torchmetrics.detection"), "MeanAveragePrecision", _Absent)
