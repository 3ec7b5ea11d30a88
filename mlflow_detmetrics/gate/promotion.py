"""Whether a version that has passed its gate takes the alias, and why."""

from dataclasses import replace

from ..analysis.comparison.alignment import in_order_of
from ..analysis.comparison.same_truth import why_incomparable
from ..engine.options import options_of
from ..errors import InputError
from ..scoring.result import Result
from ..tracking.evidence.pseudonyms import identified
from ..tracking.keys import digest
from .aliases import AliasRace, Claim
from .candidate import Candidate
from .definition import Check, Gate, Holder
from .judging import beats_holder
from .model_storage import result_of


def holder_of(candidate: Candidate) -> Holder | None:
    """The version that has the gate's alias, with its result if that compares with ours."""
    model, alias, result = candidate.registered, candidate.gate.alias, candidate.result
    if not alias or (version := model.aliased(alias)) is None:
        return None
    try:
        theirs = _with_names_of(result, result_of(model, version))
    except InputError as error:
        return Holder(str(version.version), None, str(error).rstrip("."))
    if obstacle := why_incomparable(theirs, result, names_images=False):  # The reason is stored.
        return Holder(str(version.version), None, obstacle)
    return Holder(str(version.version), in_order_of(result, theirs))


def promote(candidate: Candidate, alias: str, version: int) -> Check:
    """Whether the alias has moved to `version`, and why. Another may have taken it meanwhile."""
    gate, result = candidate.gate, candidate.result
    race = AliasRace(candidate.registered, alias, version)
    holder = holder_of(candidate)
    settled = _settled(race.claim, holder, version)
    # A try that was cut short may have taken the alias from a better rival, and must give it back.
    if settled and not (race.claim and race.claim.open_until):
        return settled
    wins, why = settled or beats_holder(gate, result, holder)
    if not wins:
        if holder is None or holder.result is not None:
            race.concede()
        return Check(False, why)
    value = gate.read(result, [gate.rank_by])[gate.rank_by] or 0.0
    if (winner := race.enter(value, _basis(gate, result))) != version:
        return Check(False, f"version {winner}, registered at the same time, is better")
    return Check(True, why)


def forecast(candidate: Candidate, alias: str, holder: Holder | None, version: int) -> Check:
    """What `promote` would answer for a model that has passed. `version` is 0 if it has none."""
    settled = _settled(AliasRace(candidate.registered, alias, version).claim, holder, version)
    return settled or beats_holder(candidate.gate, candidate.result, holder)


def _settled(claim: Claim | None, holder: Holder | None, version: int) -> Check | None:
    """The outcome for a version that was registered before, if it has had its turn."""
    if holder is not None and int(holder.version) == version:
        if claim and (claim.open_until or not claim.is_reported):
            return Check(True, "an earlier try moved it, and was cut short")
        return Check(False, "this version has it already")
    if claim and not claim.open_until:
        return Check(False, "each version is considered only once, so that a rollback stands")
    return None


def _with_names_of(ours: Result, theirs: Result) -> Result:
    """A version's evidence does not name its images. If they are ours, we know their names."""
    images, known = theirs.truth.images, ours.truth.images
    if known.are_anonymous or (named := identified(images, known)) is None:
        return theirs
    predictions = replace(theirs.predictions, images=named)
    return Result(replace(theirs.truth, images=named), predictions, theirs.protocol)


def _basis(gate: Gate, result: Result) -> str:
    measured = result.truth.fingerprint, options_of(result.protocol)
    return digest(repr((*measured, gate.rank_by, gate.score_threshold)), 16)
