"""What a `Follower` needs to know, and no callback event of the Transformers `Trainer` tells.

That is the start of an evaluation, a failure of training, and what is saved. The wrappers do
nothing for a Trainer without a follower.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from ..wrapping import Method

if TYPE_CHECKING:
    from .follower import Follower


def wrappers(follower_of: Callable[[Any], Follower | None]) -> dict[str, Method]:
    """For each method of `Trainer` that must be wrapped, a `wrapper(original, trainer, ...)`."""

    def train(original: Method, trainer: Any, *args: Any, **kwargs: Any) -> Any:
        follower = follower_of(trainer)
        with follower.training(trainer) if follower else nullcontext():
            return original(trainer, *args, **kwargs)

    def evaluation_loop(
        original: Method, trainer: Any, dataloader: Any, *args: Any, **kwargs: Any
    ) -> Any:
        follower, prefix = follower_of(trainer), kwargs.get("metric_key_prefix", "eval")
        if follower is None:
            return original(trainer, dataloader, *args, **kwargs)
        with follower.evaluating(trainer, dataloader, prefix):
            output = original(trainer, dataloader, *args, **kwargs)
        follower.hand_back(trainer, output, prefix)
        return output

    def save_model(
        original: Method, trainer: Any, output_dir: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        original(trainer, output_dir, *args, **kwargs)
        if output_dir is not None and (follower := follower_of(trainer)):
            follower.saved(trainer, str(output_dir))

    return {"train": train, "evaluation_loop": evaluation_loop, "save_model": save_model}
