"""Logs the `CocoEvaluator` of torchvision's references, of which the DETR family has copies.

Its module has no fixed name, so each copy is found when it makes a `COCOeval`. That object is not
read, because it holds only the last batch.
"""

import sys
import traceback
from collections.abc import Mapping
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

from ..hooks import built_in
from ..inputs.batches.distributed import rank
from ..shapes import shape_kind
from .autolog import Attachment
from .coco_truth import NO_CHECKPOINT, Splits
from .hosting import Host, current_host
from .wrapping import Method

if TYPE_CHECKING:
    from .recorder import Recorder

_METHODS = "update", "synchronize_between_processes"


@built_in
def detmetrics_attach(attachment: Attachment) -> None:
    follower = _Follower(attachment)

    def wrap_cocoeval(module: Any) -> None:
        attachment.wrap(module.COCOeval, "__init__", follower.find_caller)

    for module in ("pycocotools.cocoeval", "faster_coco_eval.core.cocoeval"):
        attachment.when_imported(module, wrap_cocoeval)
    attachment.when_imported("hotcoco.integrations", lambda it: follower.follow(it.CocoEvaluator))


class _Pass(NamedTuple):
    """One evaluator's batches so far. `host` is the evaluation in which they began."""

    recorder: "Recorder"
    split: str
    host: Host | None


class _Follower:
    """Outside a framework's evaluation, all evaluations go to one run, until exit."""

    def __init__(self, attachment: Attachment) -> None:
        self._attachment, self._splits = attachment, Splits()
        self._followed: list[type] = []
        self._passes: WeakKeyDictionary[Any, _Pass] = WeakKeyDictionary()

    @cached_property
    def _recorder(self) -> "Recorder":
        recorder = self._attachment.recorder("CocoEvaluator")
        self._attachment.on_disable(recorder.finish)
        return recorder

    def find_caller(self, initialise: Method, *args: Any, **kwargs: Any) -> None:
        initialise(*args, **kwargs)
        for frame, _ in islice(traceback.walk_stack(sys._getframe()), 6):
            caller = frame.f_locals.get("self")
            has_truth = "coco_gt" in getattr(caller, "__dict__", ())
            if has_truth and all(hasattr(caller, method) for method in _METHODS):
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
            if evaluator not in self._passes:
                self._passes[evaluator] = self._begin(evaluator)
            recorder, split, _ = self._passes[evaluator]
            with recorder.guard():
                _add(recorder, split, predictions, evaluator.iou_types)
        return update(evaluator, predictions, *args, **kwargs)

    def _begin(self, evaluator: Any) -> _Pass:
        recorder, host = self._recorder.another(), current_host.get()
        dataset = evaluator.coco_gt.dataset
        marks = len(dataset["images"]), len(dataset["annotations"]), repr(dataset["images"][:1])
        class_ids = _parameter(evaluator, evaluator.iou_types[0], "catIds")
        if 0 < len(class_ids) < len(dataset["categories"]):
            dataset = _of_classes(dataset, set(class_ids))
        split = self._splits.of((*marks, len(dataset["categories"])), host.stage if host else "val")
        recorder.set_truth(split, dataset, only_seen=True)
        recorder.keypoint_sigmas = _parameter(evaluator, "keypoints", "kpt_oks_sigmas") or None
        return _Pass(recorder, split, host)

    def _end(self, end: Method, evaluator: Any, *args: Any, **kwargs: Any) -> Any:
        with self._recorder.guard():
            ended = self._passes.pop(evaluator, None)
            recorder, _, host = ended or (self._recorder.another(), None, current_host.get())
            # A script that does not synchronise can accumulate on one rank alone.
            recorder.is_distributed = end.__name__ == "synchronize_between_processes"
            if host:
                if host is current_host.get():  # Else its evaluation is over.
                    host.recorder.adopt(recorder)
            elif recorder.is_distributed or (ended and rank() == 0):
                if recorder.options.gate:
                    recorder.warn(NO_CHECKPOINT)
                recorder.end_evaluation()
        return end(evaluator, *args, **kwargs)


def _parameter(evaluator: Any, iou_type: str, name: str) -> list[Any]:
    """From the `params` of its `COCOeval`. Empty if it has none such."""
    cocoeval = getattr(evaluator, "coco_eval", {}).get(iou_type)
    return list(getattr(getattr(cocoeval, "params", None), name, ()))


def _of_classes(dataset: Mapping[str, Any], ids: set[Any]) -> dict[str, Any]:
    return {
        **dataset,
        "categories": [each for each in dataset["categories"] if each["id"] in ids],
        "annotations": [each for each in dataset["annotations"] if each["category_id"] in ids],
    }


def _add(
    recorder: "Recorder",
    split: str,
    predictions: Mapping[Any, Mapping[str, Any]],
    iou_types: list[str],
) -> None:
    for shape in recorder.options.chosen(map(shape_kind, iou_types)):
        keys = "scores", "labels", shape.key  # Without its box, a shape is sized as there.
        nothing = dict.fromkeys(keys, ())
        images = [
            {key: each for key, each in (found or nothing).items() if key in keys}
            | {"image_id": image_id}
            for image_id, found in predictions.items()
        ]
        recorder.update(split, images, iou_types=shape.name)
