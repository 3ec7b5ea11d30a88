"""The options of `autolog` and of the explicit callbacks, checked before training begins."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..analysis.gate import Gate
from ..api.reading import read_truth
from ..data.class_names import names_by_id
from ..data.sampling import check_dataset_size
from ..data.truth import Truth
from ..engine.protocol import Protocol
from ..engine.settings import make_protocol
from ..errors import InputError, quote
from ..formats.names import ClassMapSource, NamesSource, read_class_map, read_names
from ..tracking.keys import check_prefix, full_prefix
from ..tracking.options import LogOptions

IOU_TYPES = ("bbox", "segm", "keypoints")


class Settings:
    """What to score against, how, and what to log. It pickles, for processes that are spawned.

    Args:
        register: The gate for the best checkpoint, when training has ended well.
        truth: The official truth, in place of the data loader's: anything that `read_truth` takes,
            which is for the validation split, or a dict of such by prefix.
        class_map: The truth's id or name for each of the model's class ids.
        class_names: In place of the model's or the data set's.
        dataset_size: As for `Evaluator`, where no sampler tells it: for the validation split, or a
            dict by prefix.
        prefix: In place of `val`.
        run_id: In place of the framework's run or the active one.
        synchronous, score_threshold, evidence, embed_photos, photos: As for `log`.
        iou_type: The only type to log, in place of all that the model has.
        options: The others of `evaluate`. Each type takes those that apply to it.
    """

    def __init__(
        self,
        *,
        register: Gate | None = None,
        truth: Any = None,
        class_map: ClassMapSource | None = None,
        class_names: NamesSource | None = None,
        dataset_size: int | Mapping[str, int] | None = None,
        prefix: str = "val",
        run_id: str | None = None,
        synchronous: bool = False,
        score_threshold: float | None = None,
        evidence: bool = True,
        embed_photos: bool = False,
        photos: str | os.PathLike[str] | None = None,
        iou_type: str | None = None,
        **options: Any,
    ) -> None:
        check_prefix(prefix)
        by_prefix = isinstance(truth, Mapping) and "annotations" not in truth
        sources = truth if by_prefix else {} if truth is None else {prefix: truth}
        self.truths: dict[str, Truth] = {key: read_truth(source) for key, source in sources.items()}
        self.class_map, self.class_names = read_class_map(class_map), read_names(class_names)
        self.dataset_sizes = (
            dataset_size if isinstance(dataset_size, Mapping) else {prefix: dataset_size}
        )
        for size in self.dataset_sizes.values():
            check_dataset_size(size)
        self.prefix, self.run_id, self.synchronous = prefix, run_id, synchronous
        self.log_options = LogOptions(
            score_threshold=score_threshold,
            evidence=evidence,
            embed_photos=embed_photos,
            photos=photos,
        )
        self.log_options.photos_to_embed(self.truths.get(prefix))
        self.iou_type, self._options = iou_type, options
        try:
            for each in self.chosen(IOU_TYPES):
                self.protocol(each)
        except TypeError as error:
            raise InputError(f"There is no option {str(error).split('argument ')[-1]}.") from None
        self.gate = None if register is None else self._checked_gate(register)

    def chosen(self, offered: Sequence[str]) -> Sequence[str]:
        """The IoU types to log, of a model that offers these."""
        return offered if self.iou_type is None else [self.iou_type]

    def protocol(self, iou_type: str, model_sigmas: Sequence[float] | None = None) -> Protocol:
        options = dict(self._options)
        if self.iou_type is None:
            options = {
                key: value for key, value in options.items() if _applies(key, value, iou_type)
            }
        if iou_type == "keypoints" and options.get("keypoint_sigmas") is None:
            options["keypoint_sigmas"] = model_sigmas
        return make_protocol(iou_type=iou_type, **options)

    def protocol_of(self, gate: Gate) -> Protocol:
        """That of the type which the gate's prefix names."""
        types = self.chosen(IOU_TYPES)
        return self.protocol(next((t for t in types if t in gate.prefix.split("/")), types[0]))

    def prefix_of(self, split: str) -> str:
        """`val` and `val_1` take the user's prefix."""
        is_validation = split.partition("_")[0] == "val"
        return self.prefix + split.removeprefix("val") if is_validation else split

    def has_truth(self, split: str) -> bool:
        return self.prefix_of(split) in self.truths

    def _checked_gate(self, gate: Gate) -> Gate:
        """The gate, aimed at what will be logged, with its keys checked as far as they can be."""
        if not isinstance(gate, Gate):
            raise InputError(f"register is {quote(gate)}. Give a Gate.")
        protocol = self.protocol_of(gate)
        logged = full_prefix(self.prefix, protocol)
        split = gate.prefix.removesuffix(f"/{protocol.iou_type}")
        if split in ("val", self.prefix) or gate.prefix == logged:
            gate, truth = replace(gate, prefix=logged), self.truths.get(self.prefix)
            classes = (
                [*names_by_id(self.class_names).values()] or None
                if truth is None
                else truth.classes.labels
            )
            gate.check_keys(protocol, classes)
        return gate


def _applies(option: str, value: Any, iou_type: str) -> bool:
    """Poses have COCO's protocol alone, and fewer size bands than a list of them is meant for."""
    if iou_type != "keypoints":
        return option != "keypoint_sigmas"
    return isinstance(value, Mapping) if option == "area_ranges" else option != "protocol"
