"""What waits in the spool. Each upload can be sent twice, late or out of turn, without harm.

Names in an upload are relative to its prefix, which the run may not be able to give it.
"""

import time

import msgspec

from ...data import Truth
from ..keys import origin_tag

EVERY_PREFIX = ""  # For a checkpoint that is saved before a training has evaluated anything.


def now() -> int:
    """The time as MLflow counts it: in milliseconds."""
    return time.time_ns() // 1_000_000


class Part(msgspec.Struct, kw_only=True, tag=True):
    """Part of what one evaluation adds to a run.

    Attributes:
        timestamp: When it was logged. This identifies the evaluation, and fixes its place.
        step: None for the one after all that were logged before it.
        settings: A digest of how it was scored. Empty if that is not known.
        fingerprint, mean_ap: What the evaluation is ranked by.
    """

    prefix: str
    timestamp: int
    step: int | None = None
    settings: str = ""
    fingerprint: str = ""
    mean_ap: float | None = None


class TruthSummary(msgspec.Struct):
    """What MLflow is told of the data set."""

    name: str
    fingerprint: str
    images: int
    objects: int

    @classmethod
    def of(cls, truth: Truth) -> "TruthSummary":
        name = "_".join(origin_tag(truth.origin).split())  # A space breaks a file store's metrics.
        return cls(name or "unnamed", truth.fingerprint, len(truth.images), len(truth))


class Numbers(Part):
    """Metrics and tags.

    Attributes:
        series: Metrics whose position is their step.
        final: They are logged once per run.
        model_id: Of the logged model that they are linked to.
        photos: The folder of the images, which stays on this machine.
        is_aside: The framework is known to log one of these keys.
    """

    metrics: dict[str, float] = {}
    series: dict[str, list[float]] = {}
    tags: dict[str, str] = {}
    truth: TruthSummary | None = None
    final: bool = False
    model_id: str | None = None
    photos: bytes = b""
    is_aside: bool = False


class Checkpoint(Part):
    """Names the evaluation of the kept checkpoint. Without a fingerprint, says that it has none."""


class Files(Part):
    """Pictures, pages and tables.

    Attributes:
        for_slider: The pictures join the step slider.
        for_root: Everything takes the place of the files that describe the run.
        of_checkpoint: The evaluation was the kept checkpoint's, when these were drawn.
        final: They include what is logged once per run.
    """

    pictures: dict[str, bytes] = {}
    pages: dict[str, bytes] = {}
    tables: dict[str, bytes] = {}
    notes: bytes = b""
    for_slider: bool = False
    for_root: bool = False
    of_checkpoint: bool = False
    final: bool = False


class Evidence(Part):
    """The two files of evidence, and what they are offered as: last, best or checkpoint."""

    roles: list[str] = msgspec.field(name="slots", default_factory=list)
    truth: bytes = b""
    predictions: bytes = b""


class Report(Part):
    """Asks, once the job is over, for what is logged once per run, if the job did not log it."""

    score_threshold: float | None = None
    photos: str | None = None
    names_images: bool = True


class End(msgspec.Struct, kw_only=True, tag=True):
    """Ends the run."""

    timestamp: int
    status: str


Upload = Numbers | Checkpoint | Files | Evidence | Report | End
