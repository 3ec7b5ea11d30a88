"""Gives a `TrainerCallback` to every Transformers `Trainer` that runs a detector."""

from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from ...hooks import built_in
from ..autolog import Attachment


@built_in
def detmetrics_attach(attachment: Attachment) -> None:
    attachment.when_imported("transformers.trainer", lambda module: _attach(attachment, module))


def _attach(attachment: Attachment, module: ModuleType) -> None:
    from .callback import explicit_callback
    from .detr import detector_in
    from .follower import Follower
    from .wrappers import wrappers

    added: WeakKeyDictionary[Any, Follower] = WeakKeyDictionary()

    def follower_of(trainer: Any) -> Follower | None:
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
