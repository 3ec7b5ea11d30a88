"""Logs detectron2's `COCOEvaluator`, which gets the predictions of all ranks on the first."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..hooks import built_in
from ..inputs.batches.distributed import rank
from ..shapes import ShapeKind, shape_kind
from .autolog import Attachment
from .coco_truth import NO_CHECKPOINT, Splits
from .weights import Weights
from .witness import saw_evaluation
from .wrapping import Method

if TYPE_CHECKING:
    from .recorder import Recorder

_COCO_KEYS = {"bbox": "bbox", "segm": "segmentation", "keypoints": "keypoints"}


@built_in
def detmetrics_attach(attachment: Attachment) -> None:
    follower = _Follower(attachment)

    def wrap_evaluator(module: Any) -> None:
        attachment.wrap(module.COCOEvaluator, "_eval_predictions", follower.evaluate)
        attachment.wrap(module.COCOEvaluator, "evaluate", _witnessed)

    def wrap_trainer(module: Any) -> None:
        attachment.wrap(module.TrainerBase, "train", follower.train)

    def wrap_checkpointer(module: Any) -> None:
        attachment.wrap(module.DetectionCheckpointer, "save", follower.save)

    def wrap_storage(module: Any) -> None:
        attachment.wrap(module.EventStorage, "__exit__", follower.close_storage)

    attachment.when_imported("detectron2.utils.events", wrap_storage, lowest="0.6")
    attachment.when_imported("detectron2.evaluation", wrap_evaluator, lowest="0.6")
    attachment.when_imported("detectron2.engine", wrap_trainer, lowest="0.6")
    attachment.when_imported("detectron2.checkpoint", wrap_checkpointer, lowest="0.6")


class _Follower:
    """Evaluations outside a trainer, as in `plain_train_net.py`, go to one run until exit."""

    def __init__(self, attachment: Attachment) -> None:
        self._attachment, self._splits = attachment, Splits()
        self._recorder: Recorder | None = None
        self._trainer: Any = None
        self._best: str | None = None
        self._last_iteration: int | None = None

    def train(self, train: Method, trainer: Any, *args: Any, **kwargs: Any) -> Any:
        if rank():
            return train(trainer, *args, **kwargs)
        self._recorder, self._splits = self._new_recorder(), Splits()
        self._trainer, self._best = trainer, None
        try:
            with self._recorder.job(is_training=True, best=lambda: self._best):
                return train(trainer, *args, **kwargs)
        finally:
            self._trainer = self._last_iteration = None  # Its last step can have its own point.

    def close_storage(self, close: Method, storage: Any, *error: Any) -> Any:
        """`plain_train_net.py` evaluates its final model after this."""
        self._last_iteration = storage.iter
        return close(storage, *error)

    def evaluate(
        self, evaluate: Method, evaluator: Any, predictions: Any, img_ids: Any = None
    ) -> Any:
        returned = evaluate(evaluator, predictions, img_ids)  # It turns labels into class ids.
        if (recorder := self._recorder) is None:  # No trainer has run.
            recorder = self._recorder = self._new_recorder()
            if recorder.options.gate:
                recorder.warn(NO_CHECKPOINT)
        with recorder.guard():
            if evaluator._do_evaluation:
                self._log(recorder, evaluator, predictions, img_ids)
        recorder.begin_evaluation()
        return returned

    def save(self, save: Method, checkpointer: Any, name: str, **kwargs: Any) -> None:
        """Without a `BestCheckpointer`, the final model is the best."""
        save(checkpointer, name, **kwargs)
        if self._trainer is None or self._recorder is None:
            return
        with self._recorder.guard():
            hooks = (hook for hook in self._trainer._hooks if hasattr(hook, "best_iter"))
            if name == next((hook._file_prefix for hook in hooks), "model_final"):
                self._best = str(Path(checkpointer.save_dir, f"{name}.pth"))
                self._recorder.saved_best(self._best, self._weights(checkpointer.model))

    def _log(self, recorder: "Recorder", evaluator: Any, predictions: Any, img_ids: Any) -> None:
        split, wanted = self._splits.of(evaluator._metadata.name), img_ids and set(img_ids)
        recorder.set_truth(split, evaluator._coco_api, only_seen=bool(wanted))
        recorder.photos = evaluator._metadata.get("image_root")
        recorder.keypoint_sigmas = list(evaluator._kpt_oks_sigmas) or None
        chosen = [each for each in predictions if not wanted or each["image_id"] in wanted]
        offered = (shape_kind(task) for task in _COCO_KEYS if task in evaluator._results)
        for shape in recorder.options.chosen(offered):
            images = [_as_image(each["image_id"], each["instances"], shape) for each in chosen]
            recorder.update(split, images, box_format="xywh", iou_types=shape.name)
        model = getattr(self._trainer, "model", None)
        weights = None if model is None else self._weights(model)
        recorder.end_evaluation(self._step(), weights=weights)

    def _step(self) -> int | None:
        from detectron2.utils.events import get_event_storage

        with suppress(AssertionError):  # There is none outside a training.
            return get_event_storage().iter
        return self._last_iteration

    def _weights(self, model: Any) -> Weights:
        """After the last step, `iter` goes up once more with no change to the weights."""
        return Weights.of(model, min(self._trainer.iter + 1, self._trainer.max_iter))

    def _new_recorder(self) -> "Recorder":
        recorder = self._attachment.recorder("detectron2")
        recorder.is_distributed = False
        return recorder


def _witnessed(evaluate: Method, *args: Any, **kwargs: Any) -> Any:
    """On every rank, since no variable tells a further machine that it is not the first."""
    saw_evaluation()
    return evaluate(*args, **kwargs)


def _as_image(image_id: Any, rows: list[dict[str, Any]], shape: ShapeKind) -> dict[str, Any]:
    keys = {"boxes": "bbox", "scores": "score", "labels": "category_id"}
    keys[shape.key] = _COCO_KEYS[shape.name]
    image = {ours: np.array([row[theirs] for row in rows]) for ours, theirs in keys.items()}
    return image | {"image_id": image_id}
