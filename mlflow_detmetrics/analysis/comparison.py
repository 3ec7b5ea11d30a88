"""Two results side by side: whether they can be compared, and what the differences come to."""

from dataclasses import dataclass
from functools import cached_property

from ..data.sameness import federation_difference, truth_difference
from ..engine.evaluation import Evaluation
from ..engine.settings import differing_options
from ..errors import counted, quote
from .bootstrap import FEWEST_IMAGES, Difference
from .errors import ErrorKind, error_breakdown

CAVEAT = "The interval covers the choice of test images, not the randomness of training."
_MOVERS = 5


def why_incomparable(
    first: Evaluation, second: Evaluation, *, names_images: bool = True
) -> str | None:
    """What keeps two results from being ranked against each other, if anything does."""
    if options := differing_options(first.protocol, second.protocol):
        name, (ours, theirs) = next(iter(options.items()))
        return f"the settings differ: {name} is {quote(ours)} and {quote(theirs)}"
    iou_type, flags = first.protocol.iou_type, first.protocol.flags
    difference = truth_difference(
        first.truth, second.truth, iou_type=iou_type, flags=flags, names_images=names_images
    )
    if difference is None and first.protocol.federated:
        difference = federation_difference(first.truth, second.truth, names_images=names_images)
    return difference and f"the truth differs: {difference}"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Differences:
    """How a candidate differs from a baseline.

    Attributes:
        names: What to call the baseline and the candidate.
        summary: A `Difference` for each summary key.
        per_class: The `Difference` in AP of each class that has objects.
    """

    baseline: Evaluation
    candidate: Evaluation
    names: tuple[str, str]
    resamples: int
    summary: dict[str, Difference]
    per_class: dict[str, Difference]

    @cached_property
    def errors(self) -> dict[str, tuple[ErrorKind, ErrorKind]]:
        """Each kind of error, in the baseline and in the candidate."""
        before, after = error_breakdown(self.baseline), error_breakdown(self.candidate)
        return {kind: (before[kind], after[kind]) for kind in before}

    @property
    def gained(self) -> list[str]:
        """The few classes whose AP rose most, the most first."""
        return self._movers(1)

    @property
    def lost(self) -> list[str]:
        """The few classes whose AP fell most, the most first."""
        return self._movers(-1)

    @property
    def verdict(self) -> str:
        """One plain sentence on mAP."""
        (baseline, candidate), mean_ap = self.names, self.summary["mAP"]
        if mean_ap.delta is None or mean_ap.low is None:
            return "There is no verdict, because mAP is undefined without objects."
        numbers = f"mAP {mean_ap.candidate:.3f} against {mean_ap.baseline:.3f}"
        if mean_ap.delta == mean_ap.low == mean_ap.high == 0:
            return f"There is no difference between {candidate} and {baseline}: {numbers}."
        numbers += (
            f" ({mean_ap.delta:+.3f}, 95% interval {mean_ap.low:+.3f} to {mean_ap.high:+.3f})"
        )
        if (images := len(self.baseline.truth.images)) < FEWEST_IMAGES:
            return f"With {counted(images, 'image')}, nothing can be told from {numbers}."
        if not mean_ap.significant:
            return f"The difference between {candidate} and {baseline} may be chance: {numbers}."
        ranking = "better" if mean_ap.low > 0 else "worse"
        return f"On this data, {candidate} is significantly {ranking} than {baseline}: {numbers}."

    def _movers(self, direction: int) -> list[str]:
        moves = {name: direction * (each.delta or 0) for name, each in self.per_class.items()}
        return sorted((n for n in moves if moves[n] > 0), key=lambda n: -moves[n])[:_MOVERS]
