"""Fits the class names that a framework has to the labels that its batches use."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from ..api.batch_scorer import BatchScorer, labels_in
from ..data.class_names import as_code, fitted, names_by_id, numberings
from ..data.epoch import Epoch
from ..data.ids import UNKNOWN, Id, id_order
from ..data.truth import Truth
from ..errors import counted, examples

_CURE = "To name them yourself, pass class_names as a dict."


class Naming:
    """Remembers the labels of a whole job, so that a numbering that has shown itself is kept."""

    def __init__(self, say_once: Callable[[str], None]) -> None:
        self._say_once = say_once
        self._labelled: set[Id] = set()
        self._predicted: set[Id] = set()

    def fitted(self, scorer: BatchScorer, epoch: Epoch) -> BatchScorer:
        """`scorer`, with its names under the numbering that fits, or with none at all."""
        names, truth = names_by_id(scorer.class_names), scorer.truth
        if not names or (truth is not None and scorer.class_map is not None):
            return scorer
        for seen, ids in zip((self._labelled, self._predicted), labels_in(epoch), strict=True):
            seen |= {key for key in ids if isinstance(key, int) and key >= 0}
        fitting: dict[Id, str] | None
        if truth is not None:
            fitting = self._for_truth(names, epoch, truth)
        elif isinstance(scorer.class_names, Mapping) or scorer.class_map is not None:
            fitting = fitted(names, self._labelled)  # A class that is only predicted tells nothing.
        else:
            fitting = fitted(names, self._labelled, self._predicted)
        if fitting is None:
            beyond = examples(sorted(self._labelled - names.keys(), key=id_order), 1)
            self._say_once(
                f"There are names for {counted(len(names), 'class')}, which do not fit labels "
                f"such as {beyond}, so classes go by their ids. {_CURE}"
            )
        elif fitting != names:
            self._say_once(f"To fit the labels, classes are named {as_code(fitting)}. {_CURE}")
        return scorer if fitting == names else replace(scorer, class_names=fitting)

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
