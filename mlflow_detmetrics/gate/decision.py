"""The gate's decision, and the record of it that a run and a model version keep."""

import json
import textwrap
from dataclasses import asdict, dataclass, field, replace

from ..errors import counted
from ..tracking import keys
from ..tracking.client.artifacts import Artifacts
from ..tracking.client.runs import set_tags
from .candidate import Candidate

_LONGEST_DESCRIPTION = 5000


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What became of a model at a gate.

    Attributes:
        reasons: A sentence for each rule, failed ones first, then on the version and the alias.
        version: The model version, as MLflow gives it. None if nothing was registered.
        trial_passed: Whether the model has loaded and agreed with the evidence, as far as that
            could be told. None if it was not tried.
        step, images, objects, notes: Of the evaluation that was judged.
    """

    name: str
    step: int
    passed: bool
    reasons: list[str]
    version: str | int | None = None
    alias_moved: bool = False
    trial_passed: bool | None = None
    images: int = 0
    objects: int = 0
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        notes = (f"Note: {note}" for note in self.notes)
        return "\n  ".join([*_opening(self), *notes, *self.reasons])

    def adding(self, reason: str) -> "Decision":
        return replace(self, reasons=[*self.reasons, reason])


def description_of(candidate: Candidate, decision: Decision) -> str:
    """For a version's page. As a block of code, since MLflow would read names as Markdown."""
    heading, basis = _opening(decision)
    lines = [heading, f"{candidate.source}.", basis, *decision.reasons]
    if (threshold := candidate.gate.score_threshold) is not None:
        lines.append(f"The gate's score threshold is {threshold}.")
    text = "\n".join([*lines, *(f"Note: {note}" for note in decision.notes)])
    block = textwrap.indent(text.encode(errors="replace").decode(), "    ", lambda _: True)
    return block[:_LONGEST_DESCRIPTION]


def record(candidate: Candidate, decision: Decision) -> None:
    """Store it as the latest decision and, where it stays, as that of its version."""
    gate, run, client = candidate.gate, candidate.run, candidate.registered.client
    rules = vars(gate) | {"options": list(gate.options)}  # Their values may be credentials.
    content = json.dumps({**asdict(decision), "gate": rules}, indent=2, default=str).encode()
    artifacts = Artifacts(client, run.info.artifact_uri)
    folder = f"{keys.folder(candidate.source.prefix)}/gate"
    artifacts.replace(f"{folder}/{keys.json_name(gate.name)}", content)
    tag = keys.tag_key(candidate.source.prefix, f"gate.{keys.key_part(gate.name)}")
    tag = keys.distinct_keys([tag], run.data.tags)[tag]
    reasons = " ".join(decision.reasons).encode(errors="replace").decode()[: keys.LONGEST_TAG]
    tags = {tag: "passed" if decision.passed else "failed", f"{tag}.reasons": reasons}
    lasting = f"{folder}/{keys.json_name(f'{gate.name}-v{decision.version}')}"
    if is_first := decision.version is not None and not artifacts.has(lasting):
        tags[f"{tag}.registered"] = f"passed at step {decision.step}, as version {decision.version}"
    set_tags(client, run, tags)
    if is_first:
        artifacts.add(lasting, content)


def _opening(decision: Decision) -> tuple[str, str]:
    """The outcome, and what it rests on."""
    outcome = "passed" if decision.passed else "failed, and is not registered"
    basis = f"{counted(decision.images, 'image')} with {counted(decision.objects, 'object')}"
    heading = f"The model of step {decision.step} {outcome} ({decision.name})."
    return heading, f"It was judged on {basis}."
