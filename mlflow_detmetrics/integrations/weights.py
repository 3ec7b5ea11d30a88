"""Tells cheaply whether the weights that were saved are those that were evaluated."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from numbers import Integral
from typing import Any

from ..errors import InputError, examples, quote

_VALUES_PER_TENSOR = 256


@dataclass(frozen=True)
class Weights:
    """A model's weights at one moment. A `Recorder` pairs a checkpoint with an evaluation by it.

    Attributes:
        step: Any count that goes up when the weights change, such as the epoch.
        samples: Some values of each tensor, which must agree too. None goes by the step alone.
    """

    step: int
    samples: Mapping[str, bytes] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.step, Integral):
            cure = "Call Weights(step), or Weights.of(model, step)."
            raise InputError(f"step is {quote(self.step)}. {cure}")

    @classmethod
    def of(cls, model: Any, step: int) -> "Weights":
        """Return those of a torch module, with samples. It may be wrapped for several processes."""
        # Not from `state_dict`, which for a sharded model gathers from all ranks.
        return sampled(chain(model.named_parameters(), model.named_buffers()), step)

    def difference(self, other: "Weights") -> str | None:
        """Why these may not be the same weights. A checkpoint can leave out frozen tensors."""
        if self.samples is None or other.samples is None:
            return None
        if not (shared := [name for name in self.samples if name in other.samples]):
            return "its weights cannot be compared with those that were evaluated"
        if changed := [name for name in shared if self.samples[name] != other.samples[name]]:
            return f"the weights changed between evaluation and saving ({examples(changed, 3)})"
        return None


def sampled(tensors: Iterable[tuple[str, Any]], step: int) -> Weights:
    samples = {}
    for name, tensor in tensors:
        with suppress(Exception):  # Such as a tensor that is lazy or offloaded: it has no values.
            if tensor.is_floating_point() and tensor.ndim:  # The others are counters.
                values = tensor.detach().flatten()[:: tensor.numel() // _VALUES_PER_TENSOR + 1]
                samples[name.removeprefix("module.")] = values.float().cpu().numpy().tobytes()
    return Weights(step, samples)
