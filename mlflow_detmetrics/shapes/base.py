"""What each kind of shape must provide. Nothing outside this package asks which kind it has."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from ..arrays import Array, BoolArray, FloatArray, IntArray
from ..data import Annotations, Images, Instances, Predictions, Truth
from ..errors import InputError, counted
from .lengths import per_outline, sides
from .outlines import Outlines, box_table
from .resizing import Resize


class OverlapRules(NamedTuple):
    """What a protocol asks of an overlap.

    Attributes:
        crowd: `(G,)` the objects against which overlap is a share of the detection alone.
        inclusive: Both corners of a box are pixels inside it.
        sigmas: How far each keypoint may be off.
    """

    crowd: BoolArray
    inclusive: bool = False
    sigmas: tuple[float, ...] = ()


class Overlap(Protocol):
    """Measures detections against objects. Both are given as rows."""

    @property
    def detection_boxes(self) -> FloatArray:
        """`(4, N)` the box around each detection."""

    @property
    def object_boxes(self) -> FloatArray:
        """`(4, G)` the box around each object."""

    def detection_areas(self) -> FloatArray:
        """`(N,)` the area that places a detection in a size band."""

    def reach(self, objects: IntArray, widest: FloatArray, threshold: float) -> FloatArray:
        """`(2, objects)` how far in x and y a detection's centre can be from an object's.

        Any further, and their overlap is below `threshold`. No detection is wider or taller than
        `widest`, which is `(2, 1)`.
        """

    def measure(self, detections: IntArray, objects: IntArray, threshold: float) -> FloatArray:
        """`(pairs,)` the overlap of each pair. Values below `threshold` need not be exact."""


@dataclass(frozen=True)
class ShapeKind(ABC):
    """Everything that differs by `iou_type`. Every row has a box, and may have other shapes.

    Attributes:
        name: The `iou_type`.
        key: Of these shapes in a batch's dicts, and in `Annotations`.
        plural: What messages call them.
        scores_the_box: The shape is the row's box itself.
        replaces_the_box: A detector predicts it in place of an upright box, and not beside one.
        is_raster: It is made of pixels, and so states the size of its canvas.
        scales_with_area: An object's `area` enters the overlap.
    """

    name: ClassVar[str]
    key: ClassVar[str]
    plural: ClassVar[str]
    overlap_name: ClassVar[str] = "IoU"
    scores_the_box: ClassVar[bool] = False
    replaces_the_box: ClassVar[bool] = False
    is_raster: ClassVar[bool] = False
    scales_with_area: ClassVar[bool] = False

    # In batches.

    @abstractmethod
    def stack(self, images: Sequence[Any], name: str) -> tuple[Array, list[int]]:
        """A copy of all images' shapes, a row each, and their counts. Errors call them `name`."""

    @abstractmethod
    def to_original(self, shapes: Any, resize: Resize) -> Any:
        """One image's shapes, from the model's canvas back to the original image."""

    @abstractmethod
    def paired_lengths(self, first: Array, second: Array) -> tuple[list[Array], list[Array]]:
        """For two stacks, `(N,)` lengths that agree within a pixel where an image is a repeat."""

    def concatenate(self, stacks: Sequence[Array]) -> Array:
        """A copy of several stacks, as one."""
        return np.concatenate(stacks)

    def blank(self, stacked: Array) -> BoolArray:
        """`(N,)` the rows that look like padding, for where they have no box to tell by."""
        return np.zeros(len(stacked), bool)

    def repair(self, stacked: Array) -> list[str]:
        """Make a diverged model's shapes harmless, in place, and say how many there were."""
        return []

    def repair_objects(self, stacked: Array) -> list[str]:
        """Likewise for a loader's targets, where it is clear what was meant."""
        return []

    # As a column: an object whose `take(rows)` gives those rows, such as `Poses`.

    @abstractmethod
    def build(self, annotations: Annotations, images: Images, image: IntArray) -> Any:
        """The checked shapes of all rows, each on the `image` at that position."""

    def of(self, instances: Instances) -> Any:
        """The shapes of a truth or of predictions, or an error if there are none."""
        if self.key not in instances.shapes:
            raise InputError(
                f"iou_type {self.name!r} needs {self.plural}, and there are none in "
                f"{instances.origin}."
            )
        return instances.shapes[self.key].value

    @abstractmethod
    def boxes_around(self, column: Any, *, are_objects: bool) -> FloatArray:
        """`(4, N)`, for rows that come without a box."""

    @abstractmethod
    def pack(self, instances: Instances) -> dict[str, Array]:
        """The arrays that evidence keeps. Their names are part of its format."""

    @abstractmethod
    def unpack(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        """The fields of `Annotations`, from what `pack` gave."""

    def as_coco(self, instances: Instances) -> dict[str, list[Any]]:
        """The columns that pycocotools needs besides `bbox`, with the shapes' own `area`."""
        raise InputError(f"pycocotools cannot score {self.plural}.")

    # In scoring.

    @abstractmethod
    def overlap(self, truth: Truth, predictions: Predictions, rules: OverlapRules) -> Overlap:
        """What the engine measures with."""

    @abstractmethod
    def object_areas(self, truth: Truth) -> FloatArray:
        """`(G,)` the area that places an object in a size band."""

    def lengths(self, truth: Truth) -> dict[str, list[FloatArray]]:
        """`(G,)` lengths, by what they measure, that agree within a pixel in equal truths."""
        return {"boxes": sides(truth.boxes), "areas": [per_outline(truth.area, truth.boxes)]}

    def unlabelled(self, truth: Truth) -> BoolArray:
        """`(G,)` the objects that need not be found, since their shape was left out."""
        return np.zeros(len(truth), bool)

    def misreadings(self, predictions: Predictions) -> Iterator[tuple[Any, str]]:
        """Columns that the user may have meant instead, each with a note for when it fits."""
        return iter(())

    def notes(self, truth: Truth, wanted: BoolArray) -> list[str]:
        """Sentences about shapes that affect the result. The `wanted` objects are to be found."""
        return []

    # In pictures.

    def outlines(self, instances: Instances, rows: IntArray, detail: int) -> Outlines:
        """The lines that draw these rows, with about `detail` points across a curved shape."""
        return Outlines.of_table(*box_table(instances.boxes[:, rows]))


def repair_note(broken: BoolArray, noun: str, fault: str, outcome: str) -> str:
    count = counted(int(broken.sum()), f"predicted {noun}")
    return f"Repaired {count} ({fault}), with {outcome}. Has the model diverged?"
