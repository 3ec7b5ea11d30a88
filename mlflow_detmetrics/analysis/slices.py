"""The summary for parts of the data set, from the matches that the result already has."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arguments import checks_arguments
from ..arrays import IntArray
from ..data import Images
from ..display.frames import frame_by_key, table_html
from ..engine.reweighting import Reweighting
from ..engine.scoring import summarise
from ..errors import InputError, examples, quote
from ..scoring.result import Result
from .images import find_images

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_SLICES = 1000
_SLICES_AT_ONCE = 64

Summary = dict[str, float | None]


class Slices(dict[Any, Summary]):
    def to_frame(self) -> "DataFrame":
        return frame_by_key("slice", self)

    _repr_html_ = table_html


@checks_arguments
def slices(result: Result, by: str | Mapping[Any, Iterable[Any]]) -> Slices:
    """Summarise each slice of a `result`, as if its images had been scored alone.

    Args:
        by: A field of the truth's images, such as `"weather"`, for a slice per value; images that
            lack it come under None. Or a dict from names to the ids or file names of images.

    Returns:
        For each value or name, a dict like `result.summary`.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> result = dm.evaluate(*dm.simulate())
        >>> list(dm.slices(result, {"first": range(150), "last": range(150, 300)}))
        ['first', 'last']
    """
    images = result.truth.images
    if isinstance(by, str):
        members = images_by_value(images, by)
    elif isinstance(by, Mapping):
        members = {name: find_images(images, chosen, "A slice") for name, chosen in by.items()}
    else:
        raise InputError(f"by is {quote(by)}. Give a field's name, or {{'name': image_ids}}.")
    if len(members) > MOST_SLICES:
        raise InputError(
            f"That makes {len(members):,} slices; the limit is {MOST_SLICES:,}. "
            "Group the values into fewer."
        )
    return Slices(summarise_slices(result, members))


def summarise_slices(result: Result, members: Mapping[Any, IntArray]) -> dict[Any, Summary]:
    """The summary for each array of positions among the truth's images."""
    images = result.truth.images
    reweighting, names, summaries = Reweighting(result.matched), list(members), []
    for first in range(0, len(names), _SLICES_AT_ONCE):
        weights = np.zeros((len(names[first : first + _SLICES_AT_ONCE]), len(images)), np.int64)
        for row, name in zip(weights, names[first:], strict=False):
            row[members[name]] = 1
        summaries += [summarise(bands, result.scene) for bands in reweighting.score(weights)]
    return dict(zip(names, summaries, strict=True))


def images_by_value(images: Images, field: str) -> dict[Any, IntArray]:
    """The positions of the images that have each value of `field`."""
    if field not in images.field_names:
        known = examples(images.field_names, 10) or "none"
        raise InputError(f"The truth's images have no field {quote(field)}. They have {known}.")
    members: dict[Any, list[int]] = {}
    for at, image in enumerate(images):
        members.setdefault(image.fields.get(field), []).append(at)
    order = sorted(members, key=lambda value: (value is None, isinstance(value, str), value))
    return {value: np.array(members[value]) for value in order}
