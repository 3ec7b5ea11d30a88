"""The unit of delivery, as it is stored in the spool."""

import time
from typing import Literal

import msgspec

FORMAT_VERSION = 1


def now() -> int:
    """The time as parcels and MLflow count it: in milliseconds."""
    return time.time_ns() // 1_000_000


class Parcel(msgspec.Struct, kw_only=True):
    """Part of what one evaluation adds to a run. Sending it twice changes nothing.

    Attributes:
        timestamp: In milliseconds. It identifies the evaluation, and lets MLflow drop repeats.
        step: None for the run's next one, which only the store knows.
        fingerprint, mean_ap: What the evaluation is ranked by.
        series: Metrics whose position is their step.
        pictures: PNGs by name, for the step slider and the artifact root.
        files, tables: By artifact path.
        slot, evidence, truth: A slot of evidence, and its two files.
        status: Ends the run.
    """

    version: int = FORMAT_VERSION
    kind: Literal["scalars", "attachments", "evidence", "end"]
    prefix: str = ""
    timestamp: int = 0
    step: int | None = None
    fingerprint: str = ""
    mean_ap: float | None = None
    metrics: dict[str, float] = {}
    series: dict[str, list[float]] = {}
    tags: dict[str, str] = {}
    pictures: dict[str, bytes] = {}
    files: dict[str, bytes] = {}
    tables: dict[str, bytes] = {}
    slot: str = ""
    evidence: bytes = b""
    truth: bytes = b""
    status: str = ""
