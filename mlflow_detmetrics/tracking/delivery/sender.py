"""Sends any upload to its run, in the light of what else has been logged to that run."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run
from msgspec.structs import replace

from ..arrivals import Lookup, arrived
from ..background import without_forks
from ..client.runs import end_run
from ..evidence.in_run import read_evidence, write_evidence
from ..history import History
from ..logged_evaluation import LoggedEvaluation
from ..options import LogOptions
from ..prefixes import Prefixes
from .files import Rank, send_files, shown_rank
from .numbers import send_checkpoint, send_numbers
from .uploads import EVERY_PREFIX, Checkpoint, End, Evidence, Files, Numbers, Part, Report, Upload


class Sender:
    """Good for the uploads that were in the spool when `waiting` was read.

    Read `waiting` before `run`, so that what arrives in between is in both, and not in neither.
    """

    def __init__(
        self, client: MlflowClient, run: Run, waiting: Iterable[Part], lookup: Lookup = arrived
    ) -> None:
        self.client, self._run, self._lookup, self._prefixes = client, run, lookup, Prefixes(run)
        self._waiting: dict[str, list[Part]] = defaultdict(list)
        self._histories: dict[str, History] = {}
        for part in waiting:
            self._waiting[self.prefix_of(part)].append(part)

    def prefix_of(self, part: Part) -> str:
        return self._prefixes.assign(part.prefix, part.settings)

    def history(self, prefix: str) -> History:
        if prefix not in self._histories:
            waiting = [*self._waiting[prefix], *self._waiting[EVERY_PREFIX]]
            self._histories[prefix] = History(self.client, self._run, prefix, waiting, self._lookup)
        return self._histories[prefix]

    def send(self, run: Run, upload: Upload) -> None:
        """`run` is as it is now."""
        if isinstance(upload, End):
            end_run(self.client, run, upload.status, upload.timestamp)
            return
        if upload.prefix == EVERY_PREFIX:
            for prefix in self._prefixes.taken:
                send_checkpoint(self.client, run, self.history(prefix))
            return
        target = self.client, run, self.history(self.prefix_of(upload))
        match upload:
            case Numbers():
                send_numbers(*target, upload)
            case Checkpoint():
                send_checkpoint(*target)
            case Files():
                send_files(*target, upload)
            case Evidence():
                write_evidence(*target, upload)
            case Report():
                _complete_report(*target, upload)


def _complete_report(client: MlflowClient, run: Run, history: History, request: Report) -> None:
    """Make what is logged once per run from the run's evidence, unless it is there already."""
    kept = history.kept(run)
    of_checkpoint = "checkpoint" in kept and kept["checkpoint"].is_same(history.checkpoint)
    if (held := kept.get(role := "checkpoint" if of_checkpoint else "last")) is None:
        return
    shown = shown_rank(run, history)
    if shown is not None and Rank(of_checkpoint, *held.place, True) <= shown:
        return
    photos = Path(request.photos) if request.photos and Path(request.photos).is_dir() else None
    with without_forks():
        result = read_evidence(client, run, history.prefix, role, held)
        evaluation = LoggedEvaluation(
            result,
            LogOptions(score_threshold=request.score_threshold, evidence=request.names_images),
            photos=photos,
            prefix=history.prefix,
            step=held.step,
            timestamp=held.timestamp,
            failed_plugins=set(),
        )
        # If the featured evaluation's evidence is lost, this one stands in for it.
        numbers = replace(evaluation.final_numbers(), final=False)
    send_numbers(client, run, history, numbers)
    files = evaluation.files(final=True, for_root=True, of_checkpoint=of_checkpoint)
    send_files(client, run, history, files)
