"""Gives a `TrainerCallback` to every Transformers `Trainer` that runs a detector."""

from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from ...hooks import built_in
from ..autolog import Attachment
from .wrappers import wrappers


@built_in
def detmetrics_attach(attachment: Attachment) -> None:
    attachment.when_imported(
        "transformers.trainer", lambda module: _attach(attachment, module), lowest="4.49"
    )


def _attach(attachment: Attachment, module: ModuleType) -> None:
    added: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()

    def follower_of(trainer: Any) -> Any:
        # Only now: a loader's workers import Transformers too, and have no use for MLflow.
        from .callback import explicit_callback
        from .detr import detector_in
        from .follower import Follower

        if explicit_callback(trainer) or detector_in(trainer.model) is None:
            return None
        if trainer not in added:
            added[trainer] = Follower(attachment.recorder("Transformers"))
            trainer.add_callback(added[trainer])
        return added[trainer]

    def remove_followers() -> None:
        for trainer, follower in added.items():
            trainer.remove_callback(follower)

    for method, wrapper in wrappers(follower_of).items():
        attachment.wrap(module.Trainer, method, wrapper)
    attachment.on_disable(remove_followers)
