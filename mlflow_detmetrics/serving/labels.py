"""Which of the truth's classes a model's labels stood for, when it was judged."""

from collections.abc import Mapping

from ..data import Id
from ..scoring.result import Result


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


def names_to_serve(own_names: Mapping[int, str], result: Result) -> dict[int, str]:
    """The truth's name for each label, and the model's own where the truth has none."""
    classes, names = result.truth.classes, dict(own_names)
    for label, key in classes_by_label(own_names, result).items():
        name = classes.entries[classes.index.get(key)].name
        if (name or isinstance(key, str)) and (label in own_names or not own_names):
            names[label] = name or str(key)
    return dict(sorted(names.items()))
