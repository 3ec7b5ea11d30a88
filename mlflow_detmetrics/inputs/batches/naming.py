"""Fits the class names that a framework has to the labels that its batches use."""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np

from ...data import UNKNOWN, Id, Truth
from ...data.ids import id_order
from ...errors import counted, examples
from ..joining.class_names import ClassNames, as_code, fitted, names_by_id, numberings
from ..joining.classes import ClassMap
from .epoch import Epoch

_CURE = "To name them yourself, pass class_names as a dict."


class Naming:
    """Remembers the labels of a whole job, so that a numbering that has shown itself is kept."""

    def __init__(self, warn: Callable[[str], None], *, is_fixed: bool) -> None:
        """A numbering that the user has given `is_fixed`."""
        self.warn, self._is_fixed = warn, is_fixed
        self._labelled: set[Id] = set()
        self._predicted: set[Id] = set()

    def fitted(
        self, given: ClassNames | None, epoch: Epoch, truth: Truth | None, mapping: ClassMap | None
    ) -> ClassNames | None:
        """The `given` names under the numbering that fits, or none at all."""
        names = names_by_id(given)
        if not names or self._is_fixed or (truth is not None and mapping is not None):
            return given
        for seen, ids in zip((self._labelled, self._predicted), epoch.class_ids(), strict=True):
            seen |= {key for key in ids if isinstance(key, int) and key >= 0}
        fitting: dict[Id, str] | None
        if truth is not None:
            fitting = self._for_truth(names, epoch, truth)
        elif isinstance(given, Mapping) or mapping is not None:
            fitting = fitted(names, self._labelled)  # A class that is only predicted tells nothing.
        else:
            fitting = fitted(names, self._labelled, self._predicted)
        if fitting is None:
            beyond = examples(sorted(self._labelled - names.keys(), key=id_order), 1)
            self.warn(
                f"There are names for {counted(len(names), 'class')}, which do not fit labels "
                f"such as {beyond}, so classes go by their ids. {_CURE}"
            )
        elif fitting != names:
            self.warn(f"To fit the labels, classes are named {as_code(fitting)}. {_CURE}")
        return given if fitting == names else fitting

    def _for_truth(self, names: dict[Id, str], epoch: Epoch, truth: Truth) -> dict[Id, str]:
        """The model's numbering. Where the targets share it, the truth shows which it is."""
        shared, own = (
            numberings(names, ids) for ids in (self._labelled | self._predicted, self._predicted)
        )
        if epoch.objects is None or (own and not shared):
            return (own or [names])[0]
        uses = Counter(np.asarray(epoch.objects.class_ids).tolist())
        truths_own = dict(zip(truth.classes.ids, truth.classes.labels, strict=True))
        tried = [*shared, *numberings(names, self._labelled), names]
        if any(map(truth.class_finder.knows, names.values())):
            tried.append(truths_own)
        return max(tried, key=lambda each: _agreement(each, uses, truth))


def _agreement(names: dict[Id, str], uses: Counter[Id], truth: Truth) -> int:
    """How many of the targets the truth has objects for, if their labels have these names."""
    finder = truth.class_finder
    found = ((finder.named(names[key], key), count) for key, count in uses.items() if key in names)
    return sum(min(count, int(finder.objects[at])) for at, count in found if at != UNKNOWN)
