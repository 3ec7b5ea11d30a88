"""Fits the class names that a framework has to the labels that its batches use."""

from collections.abc import Callable
from dataclasses import replace

from ..api.batch_scorer import BatchScorer, labels_in
from ..data.class_names import as_code, fitted, names_by_id
from ..data.epoch import Epoch
from ..data.ids import Id, id_order
from ..errors import counted, examples


class Naming:
    """Remembers the labels of a whole job, so that no class changes its name between epochs."""

    def __init__(self, say_once: Callable[[str], None]) -> None:
        self._say_once = say_once
        self._labelled: set[Id] = set()
        self._predicted: set[Id] = set()

    def fitted(self, scorer: BatchScorer, epoch: Epoch) -> BatchScorer:
        """`scorer`, with its names under the numbering that fits, or with none at all."""
        if not (names := names_by_id(scorer.class_names)):
            return scorer
        for seen, ids in zip((self._labelled, self._predicted), labels_in(epoch), strict=True):
            seen |= {key for key in ids if isinstance(key, int) and key >= 0}
        if scorer.class_map is not None:  # Then the names are only the targets'.
            fitting = fitted(names, self._labelled) if scorer.truth is None else names
        elif scorer.truth is None:
            fitting = fitted(names, self._labelled, self._predicted)
        else:  # Then they are only the model's, and the targets just hint at its numbering.
            fitting = fitted(names, self._predicted, self._labelled) or names
        cure = "To name them yourself, pass class_names as a dict."
        if fitting is None:
            beyond = examples(sorted(self._labelled - names.keys(), key=id_order), 1)
            self._say_once(
                f"There are names for {counted(len(names), 'class')}, which do not fit labels "
                f"such as {beyond}, so classes go by their ids. {cure}"
            )
        elif fitting != names:
            self._say_once(
                f"The labels do not count from 0, and are read as {as_code(fitting)}. {cure}"
            )
        return replace(scorer, class_names=fitting)
