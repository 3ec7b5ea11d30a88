"""The parts of a COCO or LVIS file that are read. Any other field is passed over."""

from typing import Annotated, Any, Generic, TypeVar

from msgspec import Meta, Struct

# `msgspec.Raw` in a file, so that masks and keypoints are decoded only if they are scored.
Shape = TypeVar("Shape")
RawId = int | float | str
Side = Annotated[int, Meta(ge=0, lt=2**31)]
UNSET = -1.7e308  # A float that no file would hold.
_ABSENT: Any = None


class Box(Struct, array_like=True, gc=False):
    """Lighter than a tuple, which the garbage collector would follow."""

    first: float = UNSET
    second: float = UNSET
    third: float = UNSET
    fourth: float = UNSET
    surplus: float = UNSET


class Row(Struct, Generic[Shape], gc=False):
    image_id: RawId
    bbox: Box | None = None
    bbox_mode: Any = None
    segmentation: Shape = _ABSENT
    keypoints: Shape = _ABSENT
    obb: Shape = _ABSENT
    rbox: Shape = _ABSENT


class Object(Row[Shape], gc=False, kw_only=True):
    category_id: RawId
    area: float | None = None
    iscrowd: bool | float | None = None
    num_keypoints: float | None = None
    difficult: bool | float | None = None
    ignore: Any = None
    attributes: Any = None


class Detection(Row[Shape], gc=False, kw_only=True):
    score: float
    category_id: RawId | None = None
    category_name: str | int | None = None
    file_name: Any = None


class Angled(Struct, gc=False):
    """`Box` passes over a sixth number, so rows with a fifth are also held to this."""

    bbox: tuple[float, float, float, float, float]


class AngledFile(Struct):
    annotations: list[Angled]


class RunLengths(Struct, gc=False):
    size: tuple[Side, Side]
    counts: str


class Image(Struct, gc=False):
    id: RawId
    file_name: str | int | None = None
    coco_url: Any = None
    width: float | None = None
    height: float | None = None
    neg_category_ids: list[RawId] | None = None
    not_exhaustive_category_ids: list[RawId] | None = None


class Category(Struct):
    id: RawId
    name: str | int | float | None = None
    frequency: Any = None


class ImageList(Struct):
    images: list[Image]


class TruthFile(Struct, Generic[Shape]):
    images: list[dict[str, Any]]  # Whole, because any field may be one to slice by.
    annotations: list[Object[Shape]] | None
    categories: list[Category] | None = None


class PredictionsFile(Struct, Generic[Shape]):
    annotations: list[Detection[Shape]] | None
    images: list[dict[str, Any]] | None = None
    categories: list[Category] | None = None


def truth_schema(shape: Any) -> Any:
    """A list is let through, so that swapped arguments can be named."""
    return TruthFile[shape] | list[shape]


def predictions_schema(shape: Any) -> Any:
    return PredictionsFile[shape] | list[Detection[shape]]
