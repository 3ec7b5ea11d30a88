"""The one way from detections to `Predictions`, for files, batches and every integration."""

import re
from collections.abc import Mapping
from dataclasses import replace

from ...data import UNKNOWN, Annotations, ClassInfo, Id, Predictions, Truth
from ...data.catalog import names_of
from ...data.ids import distinct_ids
from ...errors import InputError, examples
from .class_names import as_code, names_by_id, refuse_misfit
from .classes import ClassMap
from .columns import build_predictions
from .numbering import (
    is_in_another_order,
    refuse_misleading_names,
    refuse_other_names,
    refuse_shifted_numbering,
    reordering_notes,
    ultralytics_numbering,
)

_PLACEHOLDER = re.compile(r"(label|class)?[ _]?\d+", re.IGNORECASE)
_LINE_FORMATS = "yolo", "text"  # Their ids count the lines of a names file.


def join_predictions(
    annotations: Annotations, truth: Truth, class_map: ClassMap | None
) -> Predictions:
    """Join by the user's map, else by the source's own names, else by id. Doubt is refused."""
    if class_map is not None:
        return _by_map(annotations, truth, class_map)
    if _has_own_names(annotations, truth):
        return _by_name(annotations, truth)
    return _by_id(replace(annotations, classes=None), truth)


def is_placeholder(name: str) -> bool:
    """Whether a class's name is no more than its number, as `LABEL_0` is."""
    return bool(_PLACEHOLDER.fullmatch(name))


def _by_map(annotations: Annotations, truth: Truth, class_map: ClassMap) -> Predictions:
    predictions = build_predictions(annotations, truth, class_map)
    if len(predictions) < len(annotations.boxes) and not isinstance(class_map, Mapping):
        ids = set(distinct_ids(annotations.class_ids))
        refuse_misfit(names_by_id(class_map), ids, annotations.origin, "class_map")
    return predictions


def _by_name(annotations: Annotations, truth: Truth) -> Predictions:
    predictions = build_predictions(annotations, truth)
    if annotations.format in _LINE_FORMATS:  # Their names are in another file, which may not fit.
        ids = set(distinct_ids(annotations.class_ids))
        refuse_misfit(names_of(annotations.classes), ids, annotations.origin, "class_map")
        refuse_misleading_names(annotations, truth)
    if len(predictions) < len(annotations.boxes):
        refuse_other_names(annotations, truth)
    return predictions


def _by_id(annotations: Annotations, truth: Truth) -> Predictions:
    if (annotations.format == "text" or not truth.has_class_ids) and (
        names := _numbers_as_names(annotations, truth)
    ):
        return _by_name(replace(annotations, classes=names), truth)
    may_be_ultralytics = (annotations.format, truth.format) == ("coco", "yolo")
    if may_be_ultralytics and (numbering := ultralytics_numbering(annotations, truth)):
        note = f"The class ids of {annotations.origin} were read as {numbering.description}."
        annotations = replace(annotations, notes=(*annotations.notes, note))
        return build_predictions(annotations, truth, numbering.class_map)
    if annotations.format in _LINE_FORMATS:
        notes = annotations.notes + reordering_notes(annotations, truth)
        annotations = replace(annotations, notes=notes)
    predictions = build_predictions(annotations, truth)
    if len(predictions) < len(annotations.boxes) or _feeds_a_root(annotations, predictions, truth):
        refuse_shifted_numbering(annotations, truth)
    return predictions


def _has_own_names(annotations: Annotations, truth: Truth) -> bool:
    """A copy of the truth's classes, which pycocotools' `loadRes` adds, is not the model's."""
    own = annotations.classes
    if not own or not truth.classes.have_names:
        return False
    if annotations.format == "coco" and len(own) == len(truth.classes):
        stated = {(entry.id, entry.name) for entry in own}
        if stated == {(entry.id, entry.name) for entry in truth.classes}:
            return False
    names = [entry.name for entry in own if entry.name]
    return any(truth.class_finder.knows(name) or not is_placeholder(name) for name in names)


def _numbers_as_names(annotations: Annotations, truth: Truth) -> list[ClassInfo] | None:
    """Where a number can be a class's name: the names, if they are meant. Refuses doubt."""
    ids, finder = distinct_ids(annotations.class_ids), truth.class_finder
    if not (numbers := [key for key in ids if isinstance(key, int)]):
        return None
    names: dict[Id, Id] = {key: str(key) for key in ids}
    by_name = [finder.named(str(key), key) for key in numbers]
    by_id = [truth.classes.index.get(key) for key in numbers]
    if not truth.has_class_ids and len(numbers) == len(ids):
        # A model's ids are places in a list, which may put the name 10 before the name 2.
        are_places = {*by_name} == {UNKNOWN} or is_in_another_order(annotations, truth)
        if are_places:
            raise InputError(
                f"{annotations.origin} numbers its classes ({examples(ids)}), and {truth.origin} "
                f"only names them ({examples(truth.classes.labels)}). Pass the model's names in "
                "order, as `class_map` (--class-map) or as the truth's `class_names` "
                "(--class-names)."
            )
    if by_name == by_id or UNKNOWN in by_name:
        return None
    if UNKNOWN not in by_id:
        raise InputError(
            f"The classes of {annotations.origin} ({examples(ids)}) are both ids and names in "
            f"{truth.origin}, of different classes. Pass `class_map` (--class-map): "
            f"{as_code(names)} for names, or {as_code({key: key for key in ids})} for ids."
        )
    return [ClassInfo(key, str(key)) for key in ids]


def _feeds_a_root(annotations: Annotations, predictions: Predictions, truth: Truth) -> bool:
    """Roboflow puts an empty class before the real ones, which a model's id 0 then falls on."""
    if truth.classes.ids[:1] != (0,) or truth.class_finder.objects[0]:
        return False
    root, *others = (entry.name for entry in truth.classes)
    is_suspect = annotations.format in _LINE_FORMATS or (bool(root) and root in others)
    return is_suspect and predictions.label.min(initial=1) == 0
