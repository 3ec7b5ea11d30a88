"""The options of `autolog` and of the callbacks, read and checked before training begins."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..arguments import arguments_for, checks_arguments
from ..data import Truth
from ..engine.options import AreaRanges, applicable_options, make_protocol
from ..engine.protocols import Protocol
from ..errors import InputError
from ..gate.definition import Gate
from ..inputs.batches.sampling import check_dataset_size
from ..inputs.files.names import ClassMapSource, NamesSource, read_class_map, read_names
from ..inputs.files.paths import user_path
from ..inputs.joining.class_names import names_by_id
from ..inputs.reading import read_truth
from ..serving.flavors import CodePaths, Flavor, FlavorSource, checked_code_paths, read_flavor
from ..shapes import SHAPE_KINDS, ShapeKind, shape_kind
from ..tracking.keys import full_prefix
from ..tracking.options import LogOptions


@checks_arguments
class AutologOptions:
    """The options of `autolog` as one object, for a `Recorder`. It pickles, with its truth read.

    Args:
        register, flavor, code_paths, best_checkpoint, truth, class_map, class_names, dataset_size,
        prefix, run_id, synchronous, score_threshold, evidence, embed_photos, photos, iou_type,
        protocol, iou_thresholds, max_detections, area_ranges, keypoint_sigmas: As for `autolog`.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> recorder = dm.Recorder("my loop", dm.AutologOptions(class_names=["cat"], prefix="dev"))
    """

    def __init__(
        self,
        *,
        register: Gate | None = None,
        flavor: FlavorSource | None = None,
        code_paths: CodePaths = (),
        best_checkpoint: str | os.PathLike[str] | None = None,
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
        protocol: str = "coco",
        iou_thresholds: float | Sequence[float] | None = None,
        max_detections: int | Sequence[int] | None = None,
        area_ranges: AreaRanges | None = None,
        keypoint_sigmas: Sequence[float] | None = None,
    ) -> None:
        given = dict(locals())
        self.log = LogOptions(**arguments_for(LogOptions, given))
        self._scoring = arguments_for(make_protocol, given)
        self.shape = None if iou_type is None else shape_kind(iou_type)
        for shape in self.chosen(SHAPE_KINDS.values()):
            self.protocol(shape)
        by_prefix = isinstance(truth, Mapping) and "annotations" not in truth
        sources = truth if by_prefix else {} if truth is None else {prefix: truth}
        self.truths: dict[str, Truth] = {key: read_truth(source) for key, source in sources.items()}
        self.class_map, self.class_names = read_class_map(class_map), read_names(class_names)
        self.sizes = dataset_size if isinstance(dataset_size, Mapping) else {prefix: dataset_size}
        for size in self.sizes.values():
            check_dataset_size(size)
        self._register = register
        self.gate = register and self._checked_gate(register, self.protocol_of(register))
        if flavor is not None and register is None:
            raise InputError("A flavor is for the model that is registered. Give register too.")
        self.best_checkpoint = user_path(best_checkpoint).absolute() if best_checkpoint else None
        self._code_paths = checked_code_paths(code_paths)
        self._flavor = None if flavor is None else read_flavor(flavor, code_paths)

    def flavor(self, offered: Flavor | None) -> Flavor | None:
        """The user's, or else the one that the framework has `offered`, whose options it knows."""
        if offered is None or (self._flavor and self._flavor.name != offered.name):
            return self._flavor
        return replace(offered, code_paths=self._code_paths, is_guessed=self._flavor is None)

    def chosen(self, offered: Iterable[ShapeKind]) -> list[ShapeKind]:
        """The kinds of shape to log, of a model that offers these."""
        return list(offered) if self.shape is None else [self.shape]

    def protocol(self, shape: ShapeKind, model_sigmas: Sequence[float] | None = None) -> Protocol:
        options = dict(self._scoring) if self.shape else applicable_options(self._scoring, shape)
        options["iou_type"] = shape.name
        if make_protocol(**options).keypoint_sigmas and options["keypoint_sigmas"] is None:
            options["keypoint_sigmas"] = model_sigmas
        return make_protocol(**options)

    def protocol_of(self, gate: Gate) -> Protocol:
        """That of the kind of shape which the gate's prefix names. It leaves out the first."""
        shapes, parts = self.chosen(SHAPE_KINDS.values()), gate.prefix.split("/")
        return self.protocol(next((each for each in shapes if each.name in parts), shapes[0]))

    def gate_for(self, predicted: Collection[ShapeKind]) -> Gate | None:
        """A gate that names no kind of shape judges a model's boxes, upright or not."""
        if (
            self._register
            and len(predicted) == 1
            and (shape := next(iter(predicted))).replaces_the_box
        ):
            return self._checked_gate(self._register, self.protocol(shape))
        return self.gate

    def prefix_of(self, split: str) -> str:
        """`val` and `val_1` take the user's prefix."""
        is_validation = split.partition("_")[0] == "val"
        return self.log.prefix + split.removeprefix("val") if is_validation else split

    def has_truth(self, split: str) -> bool:
        """Whether the user has given a truth for `split`, which then needs no targets."""
        return self.prefix_of(split) in self.truths

    def _checked_gate(self, gate: Gate, protocol: Protocol) -> Gate:
        """The gate, aimed at what will be logged, with its keys checked as far as they can be."""
        prefix = self.log.prefix
        logged = full_prefix(prefix, protocol)
        if gate.prefix.removesuffix(f"/{protocol.shape.name}") in ("val", prefix):
            gate = replace(gate, prefix=logged)
        if gate.prefix == logged:
            truth, names = self.truths.get(prefix), [*names_by_id(self.class_names).values()]
            gate.check_keys(protocol, (names or None) if truth is None else truth.classes.labels)
        return gate
