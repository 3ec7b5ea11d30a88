"""The options of `autolog` and of the explicit callbacks, checked before training begins."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..analysis.gate import Gate
from ..api.reading import read_truth
from ..data.joining import ClassMap
from ..data.truth import ClassNames, Truth, names_by_id
from ..engine.protocol import Protocol
from ..engine.settings import make_protocol
from ..errors import InputError, quote
from ..tracking.keys import check_prefix, full_prefix
from ..tracking.logbook import LogOptions


class Settings:
    """What to score against, how, and what to log. It pickles, for processes that are spawned.

    Args:
        register: The gate for the best checkpoint, when training has ended well.
        truth: The official truth, in place of the data loader's: anything that `read_truth` takes,
            which is for the validation split, or a dict of such by prefix.
        class_map: The truth's id or name for each of the model's class ids.
        class_names: In place of the model's or the data set's.
        prefix: In place of `val`.
        run_id: In place of the framework's run or the active one.
        synchronous, score_threshold, evidence: As for `log`.
        options: Those of `evaluate`.
    """

    def __init__(
        self,
        *,
        register: Gate | None = None,
        truth: Any = None,
        class_map: ClassMap | None = None,
        class_names: ClassNames | None = None,
        prefix: str = "val",
        run_id: str | None = None,
        synchronous: bool = False,
        score_threshold: float | None = None,
        evidence: bool = True,
        **options: Any,
    ) -> None:
        check_prefix(prefix)
        by_prefix = isinstance(truth, Mapping) and "annotations" not in truth
        sources = truth if by_prefix else {} if truth is None else {prefix: truth}
        self.truths: dict[str, Truth] = {key: read_truth(source) for key, source in sources.items()}
        self.class_map, self.class_names = class_map, names_by_id(class_names)
        self.prefix, self.run_id, self.synchronous = prefix, run_id, synchronous
        self.log_options = LogOptions(score_threshold=score_threshold, evidence=evidence)
        self._options = options
        try:
            self.protocol()
        except TypeError as error:
            raise InputError(f"There is no option {str(error).split('argument ')[-1]}.") from None
        self.gate = None if register is None else self._checked_gate(register)

    def protocol(self) -> Protocol:
        return make_protocol(**self._options)

    def prefix_of(self, split: str) -> str:
        """`val` and `val_1` take the user's prefix."""
        return self.prefix + split.removeprefix("val") if split.startswith("val") else split

    def _checked_gate(self, gate: Gate) -> Gate:
        """The gate, aimed at what will be logged, with its keys checked as far as they can be."""
        if not isinstance(gate, Gate):
            raise InputError(f"register is {quote(gate)}. Give a Gate.")
        logged = full_prefix(self.prefix, self.protocol())
        if gate.prefix in ("val", self.prefix, logged):
            gate, truth = replace(gate, prefix=logged), self.truths.get(self.prefix)
            classes = (
                [*self.class_names.values()] or None if truth is None else truth.classes.labels
            )
            gate.check_keys(self.protocol(), classes)
        return gate
