"""Follows a checkpoint that is saved past Lightning. Its values tell which evaluation it had."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ..recorder import Recorder
from ..weights import Weights, sampled


class Evaluation(NamedTuple):
    """`weights` are what the recorder knows it by. `used` has only the parameters that ran."""

    weights: Weights
    used: Weights
    is_of_a_copy: bool


class Spy:
    """Sees which parameters one batch goes through. An average of them is often kept apart."""

    def __init__(self, module: Any, weights: Weights) -> None:
        self._module, self._weights = module, weights
        self._used: dict[int, Any] = {}
        self._hook = torch.nn.modules.module.register_module_forward_pre_hook(self._note)

    def _note(self, called: Any, _inputs: Any) -> None:
        self._used |= {id(each): each for each in called.parameters(recurse=False)}

    def close(self) -> Evaluation:
        self._hook.remove()
        own = {id(each): each for each in self._module.parameters()}
        tensors = self._used or own
        used = sampled(
            ((f"tensor {at}", each) for at, each in enumerate(tensors.values())), self._weights.step
        )
        is_of_a_copy = len(tensors.keys() - own.keys()) > len(tensors) / 2
        return Evaluation(used if is_of_a_copy else self._weights, used, is_of_a_copy)


class SavedFile:
    """The file that the user has named, or RF-DETR's.

    Attributes:
        final: Where the best is when training has ended.
    """

    def __init__(self, recorder: Recorder, final: Path, *, is_rf_detr: bool) -> None:
        self._recorder, self.final, self._is_rf_detr = recorder, final, is_rf_detr
        self._latest: Evaluation | None = None
        self._best: Evaluation | None = None
        self._states = {each: _state_of(each) for each in final.parent.glob(f"*{final.suffix}")}

    @classmethod
    def of(cls, trainer: Any, recorder: Recorder) -> "SavedFile | None":
        if named := recorder.options.best_checkpoint:
            return cls(recorder, named, is_rf_detr=False)
        for each in trainer.callbacks:
            if type(each).__module__.startswith("rfdetr.") and hasattr(each, "_best_ema"):
                return cls(
                    recorder, Path(each._output_dir, "checkpoint_best_total.pth"), is_rf_detr=True
                )
        return None

    def evaluated(self, evaluation: Evaluation) -> None:
        self._latest = evaluation

    def look(self, *, has_ended: bool = False) -> None:
        """Call it before the next evaluation is told, and at the end."""
        if self._latest is None:
            return
        if self._is_rf_detr:  # At the end, it copies one of these two.
            kind = "ema" if self._latest.is_of_a_copy else "regular"
            self._look_at(self.final.with_name(f"checkpoint_best_{kind}.pth"), self._latest)
        if has_ended or not self._is_rf_detr:
            self._look_at(self.final, self._latest)

    def _look_at(self, file: Path, latest: Evaluation) -> None:
        if (state := _state_of(file)) is None or state == self._states.get(file):
            return
        self._states[file] = state
        content = torch.load(file, map_location="cpu", weights_only=True)
        values = {*(sampled(_tensors_in(content), 0).samples or {}).values()}
        held = (
            each
            for each in (self._best, latest)
            if each and values >= {*(each.used.samples or {}).values()}
        )
        self._best = next(held, None)
        unlike = Weights(latest.weights.step, dict.fromkeys(latest.weights.samples or (), b""))
        self._recorder.saved_best(file, self._best.weights if self._best else unlike)


def _tensors_in(content: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(content, Mapping):
        for key, part in content.items():
            yield from _tensors_in(part, f"{path}/{key}")
    elif isinstance(content, torch.Tensor):
        yield path, content


def _state_of(file: Path) -> tuple[int, int] | None:
    return (file.stat().st_mtime_ns, file.stat().st_size) if file.is_file() else None
