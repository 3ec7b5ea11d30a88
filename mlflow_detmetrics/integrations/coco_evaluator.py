"""Logs the `CocoEvaluator` of torchvision's references, of which the DETR family has copies.

Its module has no fixed name, so each copy is found when it makes a `COCOeval`. That object is not
read, because it holds only the last batch.
"""

import sys
import traceback
import weakref
from collections.abc import Mapping
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from ..hooks import built_in
from ..shapes import shape_kind
from .autolog import Attachment
from .coco_truth import Splits
from .wrapping import Method

if TYPE_CHECKING:
    from .recorder import Recorder

_MARKS = "coco_gt", "update", "synchronize_between_processes"
_NO_CHECKPOINT = (
    "Nothing is registered, because a CocoEvaluator knows of no checkpoint. Afterwards, run "
    "`mlflow-detmetrics register` with the weights and their --step."
)


@built_in
def detmetrics_attach(attachment: Attachment) -> None:
    follower = _Follower(attachment)

    def wrap_cocoeval(module: Any) -> None:
        attachment.wrap(module.COCOeval, "__init__", follower.find_caller)

    for module in ("pycocotools.cocoeval", "faster_coco_eval.core.cocoeval"):
        attachment.when_imported(module, wrap_cocoeval)
    attachment.when_imported("hotcoco.integrations", lambda it: follower.follow(it.CocoEvaluator))


class _Follower:
    """Follows one evaluator at a time. All evaluations go to one run, until exit."""

    def __init__(self, attachment: Attachment) -> None:
        self._attachment, self._splits = attachment, Splits()
        self._followed: list[type] = []
        self._current: weakref.ref[Any] | None = None

    @cached_property
    def _recorder(self) -> "Recorder":
        recorder = self._attachment.recorder("CocoEvaluator")
        self._attachment.on_disable(recorder.finish)
        return recorder

    def find_caller(self, initialise: Method, *args: Any, **kwargs: Any) -> None:
        initialise(*args, **kwargs)
        for frame, _ in islice(traceback.walk_stack(sys._getframe()), 6):
            caller = frame.f_locals.get("self")
            if "coco_gt" in getattr(caller, "__dict__", ()) and all(
                hasattr(caller, n) for n in _MARKS
            ):
                self.follow(type(caller))

    def follow(self, kind: type) -> None:
        if not issubclass(kind, tuple(self._followed)):
            self._followed.append(kind)
            self._attachment.wrap(kind, "update", self._update)
            for method in ("synchronize_between_processes", "accumulate"):
                if hasattr(kind, method):  # One process has no need of the first.
                    self._attachment.wrap(kind, method, self._end)

    def _update(
        self, update: Method, evaluator: Any, predictions: Any, *args: Any, **kwargs: Any
    ) -> Any:
        with self._recorder.guard():
            if self._current is None or self._current() is None:
                self._current = weakref.ref(evaluator)
                self._begin(evaluator.coco_gt.dataset)
            iou_types = evaluator.iou_types
            if self._current() is evaluator:
                self._add(predictions, iou_types)
        return update(evaluator, predictions, *args, **kwargs)

    def _begin(self, dataset: Mapping[str, Any]) -> None:
        images = dataset["images"]
        self._split = self._splits.of((len(images), len(dataset["annotations"]), repr(images[:1])))
        self._recorder.begin_evaluation()
        self._recorder.set_truth(self._split, dataset, only_seen=True)

    def _add(self, predictions: Mapping[Any, Mapping[str, Any]], iou_types: list[str]) -> None:
        for shape in self._recorder.options.chosen(map(shape_kind, iou_types)):
            keys = "scores", "labels", shape.key  # Without its box, a shape is sized as there.
            nothing = dict.fromkeys(keys, ())
            images = [
                {key: each for key, each in (found or nothing).items() if key in keys}
                | {"image_id": image_id}
                for image_id, found in predictions.items()
            ]
            self._recorder.update(self._split, images, iou_types=shape.name)

    def _end(self, end: Method, evaluator: Any, *args: Any, **kwargs: Any) -> Any:
        current = self._current and self._current()
        is_collective = end.__name__ == "synchronize_between_processes"
        if current is evaluator or (current is None and is_collective):
            self._current = None
            if self._recorder.is_overshadowed:
                self._recorder.begin_evaluation()
            elif self._attachment.options.gate:
                self._recorder.warn(_NO_CHECKPOINT)
            self._recorder.end_evaluation()
        return end(evaluator, *args, **kwargs)
