"""Sees to it that a checkpoint has the image processor that its evaluation went through."""

import gc
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from transformers.image_processing_utils import BaseImageProcessor

from ...serving.runtime.transformers_flavor import PROCESSOR_FILES
from ..wrapping import Method, wrap


class Preprocessing(NamedTuple):
    """What one validation batch shows. Sizes are height and width."""

    original_sizes: list[list[int]]
    largest_size: list[int]
    has_pixel_mask: bool

    @classmethod
    def of(cls, inputs: Mapping[str, Any]) -> "Preprocessing":
        original, sizes = (
            [list(map(int, labels[key])) for labels in inputs["labels"]]
            for key in ("orig_size", "size")
        )
        return cls(original, np.max(sizes, axis=0).tolist(), inputs.get("pixel_mask") is not None)

    def is_by(self, processor: Any) -> bool:
        """Whether `processor` gives that batch's sizes. A call can have overridden its own."""
        with suppress(Exception):
            images = (Image.new("RGB", (width, height)) for height, width in self.original_sizes)
            sizes = [processor(images=each)["pixel_values"][0].shape[-2:] for each in images]
            return np.max(sizes, axis=0).tolist() == self.largest_size
        return False


def serving_options(trainer: Any, checkpoint: Path, seen: Preprocessing | None) -> dict[str, Any]:
    """For `end_training`. Nothing unless the checkpoint is known to load as it was evaluated."""
    if seen is None:
        return {}
    if any((checkpoint / name).is_file() for name in PROCESSOR_FILES):
        if not seen.is_by(trainer.processing_class):
            return {}
    else:  # Many scripts use theirs in a transform, and the Trainer has none.
        found = _called_by_validation(trainer) or _alive()
        distinct = {each.to_json_string(): each for each in found}.values()
        if len(fitting := [each for each in distinct if seen.is_by(each)]) == 1:
            fitting[0].save_pretrained(checkpoint)
    options = {} if seen.has_pixel_mask else {"pixel_mask": False}
    return {"flavor": "transformers", "flavor_options": options}


def _called_by_validation(trainer: Any) -> list[Any]:
    """The processors that one validation image goes through, as it is loaded and collated."""
    called, given = [], trainer.eval_dataset

    def note(original: Method, processor: Any, *args: Any, **kwargs: Any) -> Any:
        called.append(processor)
        return original(processor, *args, **kwargs)

    dataset = next(iter(given.values())) if isinstance(given, dict) else given
    with wrap(BaseImageProcessor, "__call__", note), suppress(Exception):
        trainer.data_collator([next(iter(dataset))])
    return called


def _alive() -> list[Any]:
    """Every processor in the process, for images that were processed before training."""
    gc.collect()
    return [each for each in gc.get_objects() if BaseImageProcessor in type(each).__mro__]
