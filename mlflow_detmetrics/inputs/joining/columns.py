"""Checks the rows of `Annotations`, and copies them into `Truth` or `Predictions`."""

import numpy as np
from msgspec.structs import replace

from ...arrays import Array, BoolArray, FloatArray
from ...data import Annotations, Classes, ClassInfo, ImageInfo, Images, Predictions, Truth, as_id
from ...data.catalog import names_of
from ...data.ids import distinct_ids
from ...errors import InputError
from ...shapes import read_shapes
from .class_names import ClassNames, names_by_id, refuse_misfit, refuse_swaps
from .classes import ClassMap, class_index, look_up, renumbering, unknown_class_notes
from .images import join_images


def build_truth(annotations: Annotations, class_names: ClassNames | None = None) -> Truth:
    """Check `annotations` and turn them into columns."""
    listed = annotations.images
    if listed is None:
        listed = [ImageInfo(key) for key in distinct_ids(annotations.image_ids)]
    images = Images(listed, annotations.origin)
    classes = Classes(_named_classes(annotations, class_names), annotations.origin)
    label = look_up(annotations, classes.index)
    image = join_images(annotations, images, by_name=False)
    return Truth(
        origin=annotations.origin,
        images=images,
        classes=classes,
        image=image,
        label=label,
        **read_shapes(annotations, images, image),
        stated_area=_checked_areas(annotations),
        crowd=_flags(annotations.crowd, len(label)),
        difficult=_flags(annotations.difficult, len(label)),
        ignore=_flags(annotations.ignore, len(label)),
        has_class_ids=annotations.has_class_ids and {*map(type, classes.ids)} != {str},
        format=annotations.format,
        photos=annotations.photos and annotations.photos.absolute(),
        notes=annotations.notes + unknown_class_notes(annotations, label, "object"),
    ).tidied()


def build_predictions(
    annotations: Annotations, truth: Truth, class_map: ClassMap | None = None
) -> Predictions:
    """Check `annotations`, copy them into columns, and join them to `truth`."""
    scores = _checked_scores(annotations)
    image = join_images(annotations, truth.images)
    label = look_up(annotations, index := class_index(annotations, truth.class_finder, class_map))
    return Predictions(
        origin=annotations.origin,
        images=truth.images,
        classes=truth.classes,
        image=image,
        label=label,
        **read_shapes(annotations, truth.images, image),
        scores=scores,
        box_format=annotations.box_format,
        class_map=renumbering(index, truth.classes),
        notes=annotations.notes + unknown_class_notes(annotations, label, "detection"),
    ).tidied()


def _named_classes(annotations: Annotations, class_names: ClassNames | None) -> list[ClassInfo]:
    names, own = names_by_id(class_names), annotations.classes
    used = set(distinct_ids(annotations.class_ids))
    stated = names_of(own)
    refuse_misfit(class_names or stated, used, annotations.origin)
    if used <= names.keys() and not used <= stated.keys():  # They mend the source's own list.
        own = None
    refuse_swaps(names, own or (), annotations.origin)
    listed = own or [ClassInfo(key) for key in {*used, *names}]
    return [replace(entry, name=names.get(as_id(entry.id), entry.name)) for entry in listed]


def _flags(column: Array | None, rows: int) -> BoolArray:
    return np.zeros(rows, bool) if column is None else column != 0


def _checked_areas(annotations: Annotations) -> FloatArray:
    if annotations.areas is None:
        return np.full(len(annotations.boxes), np.nan)
    areas = np.array(annotations.areas, np.float64)
    if (unsound := np.isinf(areas) | (areas < 0)).any():
        row = int(unsound.argmax())
        raise annotations.refuse(row, f"the area is {areas[row]:g}. Correct it, or leave it out.")
    return areas


def _checked_scores(annotations: Annotations) -> FloatArray:
    if annotations.scores is None:
        raise InputError(f"{annotations.origin} has no scores. Is it the truth?")
    scores = np.require(annotations.scores, np.float64, ["OWNDATA"])  # A view is the user's.
    if not (finite := np.isfinite(scores)).all():
        row = int(finite.argmin())
        raise annotations.refuse(row, f"the score is {scores[row]}. It must be a finite number.")
    return scores
