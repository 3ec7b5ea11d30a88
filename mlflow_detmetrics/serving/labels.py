"""Which of the truth's classes a model's labels stood for, when it was judged."""

from collections.abc import Mapping

from ..data import Id, Truth
from ..errors import InputError, examples, quote
from ..inputs.joining.classes import ClassMap, mapped_classes
from ..scoring.result import Result


def chosen_classes(result: Result, class_map: ClassMap | None) -> dict[int, Id]:
    """By the user's word: given now, or to `evaluate_model`. Empty if there is none."""
    if class_map is None:
        return dict(result.predictions.class_map) if result.model.weights_digest else {}
    known = mapped_classes(class_map, (), result.truth.class_finder).known()
    if not known or not all(isinstance(label, int) for label in known):
        raise InputError(
            f"class_map is {quote(class_map)}. Map the model's labels, as numbers, to the truth's "
            f"ids or names: {examples(result.truth.classes.labels)}."
        )
    return {int(label): result.truth.classes.ids[at] for label, at in known.items()}


def classes_by_label(own_names: Mapping[int, str], result: Result) -> dict[int, Id]:
    """As the predictions were mapped, else by the model's own names, else by id."""
    classes, finder = result.truth.classes, result.truth.class_finder
    by_name = {
        label: classes.ids[finder.named(name, label)]
        for label, name in own_names.items()
        if finder.knows(name)
    }
    mapped = dict(result.predictions.class_map)
    # A file of predictions can be numbered otherwise than the model, as Ultralytics' for COCO is.
    agreeing = sum(mapped.get(label) == key for label, key in by_name.items())
    if mapped and (not by_name or agreeing > len(by_name) / 2):
        return mapped
    return by_name or {key: key for key in classes.ids if isinstance(key, int)}


def names_in_truth(classes: Mapping[int, Id], truth: Truth) -> dict[int, str]:
    """For each label whose class has a name."""
    entries = {
        label: truth.classes.entries[truth.classes.index.get(key)] for label, key in classes.items()
    }
    named = (
        (label, each) for label, each in entries.items() if each.name or isinstance(each.id, str)
    )
    return {label: each.name or str(each.id) for label, each in named}
